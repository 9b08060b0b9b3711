"""The HTTP side of `a2a receive`: bounded in size, time and connections, whoever is calling."""

import re
import socket
import sys
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from a2a_comms.cli.relay.receiver import Receiver
from a2a_comms.terminal import output

MAX_BYTES = 256 * 1024
MAX_UNREAD = 64
_READ_SECONDS = 10


class Server(ThreadingTCPServer):
    allow_reuse_address = sys.platform != "win32"  # on Windows two could then share the port
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, receiver: Receiver) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.receiver = receiver
        # Connections whose request has not all arrived, oldest first, with their deadlines.
        self._unread: dict[socket.socket, float] = {}
        self._guard = threading.Lock()
        super().__init__((host, port), _Handler)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._guard:
            self._unread[request] = time.monotonic() + _READ_SECONDS
        super().process_request(request, client_address)

    def stop_timing(self, request: socket.socket) -> None:
        with self._guard:
            self._unread.pop(request, None)

    def shutdown_request(self, request: Any) -> None:
        self.stop_timing(request)
        super().shutdown_request(request)

    def service_actions(self) -> None:
        """Hang up on the slowest senders, so that they cannot crowd others out."""
        if self.receiver.fault:
            raise self.receiver.fault
        with self._guard:
            for connection, deadline in list(self._unread.items()):
                if deadline > time.monotonic() and len(self._unread) <= MAX_UNREAD:
                    break
                del self._unread[connection]
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = _READ_SECONDS

    def handle(self) -> None:
        with suppress(OSError):  # the sender has gone, or was hung up on
            super().handle()

    def do_POST(self) -> None:
        status, text = self._receive()
        if status != HTTPStatus.OK:
            output.warn(f"Answered {status:d} to {self.client_address[0]}. {text}")
        body = f"{text}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _receive(self) -> tuple[HTTPStatus, str]:
        length = self.headers.get("Content-Length", "").strip()
        if not re.fullmatch(r"[0-9]{1,18}", length):
            return HTTPStatus.LENGTH_REQUIRED, "A delivery states its Content-Length."
        if int(length) > MAX_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {MAX_BYTES} bytes."
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            raise ConnectionAbortedError
        self.server.stop_timing(self.request)
        return self.server.receiver.take(body, self.headers)

    def version_string(self) -> str:
        return "a2a"

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. The default would log a stranger's text, and any token in the path."""
