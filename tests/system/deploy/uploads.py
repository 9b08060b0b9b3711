"""An upload that stops early, to see whether a proxy passes it on as it arrives."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

from tests.support.files import build_upload
from tests.support.peer import TLS


def answer_to_a_start(agent, size):
    """Promise this many bytes, send a few, and return the answer's status and code."""
    request = build_upload(agent, b"")
    headers = {**request.headers, "content-length": str(size)}
    plain = socket.create_connection(("127.0.0.1", request.url.port), timeout=60)
    with closing(HTTPConnection(request.url.host)) as connection:
        connection.sock = TLS.wrap_socket(plain, server_hostname=request.url.host)
        connection.request("PUT", request.url.path, b"x" * 10_000, headers)
        answer = connection.getresponse()
        return answer.status, json.load(answer)["code"]
