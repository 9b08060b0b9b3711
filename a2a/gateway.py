"""From an ASGI request to Django's WSGI handler, and back."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes
from uuid import uuid4

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse, StreamingHttpResponse

from a2a.middleware import REQUEST_ID
from a2a.waiting import Waiter, WaitingRoom

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]
# Set as a response's `live`, it makes the body on the event loop, and is closed if the client goes.
LiveBody = Callable[[WaitingRoom], AsyncGenerator[bytes, None]]


class Answer(NamedTuple):
    status: int
    headers: Headers
    body: bytes
    waiter: Waiter | None = None
    rest: Iterator[bytes] | None = None  # of a streamed body; each piece may use the database
    live: LiveBody | None = None

    @classmethod
    def of(cls, response: HttpResponse, earlier: Headers) -> "Answer":
        """A response made outside Django's handler, on top of the headers that it already owes."""
        headers = dict([*earlier, *_encoded(response.items())])
        return cls(response.status_code, list(headers.items()), response.content)


def environ_of(scope: Message) -> dict[str, Any]:
    raw_path: bytes = scope["raw_path"]
    environ = {
        "REQUEST_METHOD": scope["method"],
        "RAW_URI": raw_path.decode("latin-1"),
        "PATH_INFO": unquote_to_bytes(raw_path).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "REMOTE_ADDR": scope["client"][0] if scope.get("client") else "",
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
        REQUEST_ID: str(uuid4()),
    }
    for raw_name, raw_value in scope["headers"]:
        if b"_" in raw_name:
            continue  # X_Forwarded_For would otherwise pass for a header that a proxy vouches for
        name = raw_name.decode("latin-1").upper().replace("-", "_")
        if name not in ("CONTENT_LENGTH", "CONTENT_TYPE"):
            name = f"HTTP_{name}"
        value = raw_value.decode("latin-1")
        if name in environ:
            value = f"{environ[name]}{'; ' if name == 'HTTP_COOKIE' else ','}{value}"
        environ[name] = value
    # Everything is UTF-8. Django would obey a `charset`, and fails on odd ones before any view.
    environ["CONTENT_TYPE"] = environ.get("CONTENT_TYPE", "").partition(";")[0]
    return environ


async def read_body(environ: dict[str, Any], receive: Receive) -> bool:
    """Stop reading once past the limit: the length then tells Django to refuse. False if gone."""
    declared = int(environ.get("CONTENT_LENGTH") or 0)
    body = bytearray()
    while max(declared, len(body)) <= settings.A2A_MAX_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            return False
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    environ["CONTENT_LENGTH"] = str(max(declared, len(body)))
    environ["wsgi.input"] = BytesIO(body)
    return True


def serve(django: WSGIHandler, environ: dict[str, Any]) -> Answer:
    headers: Headers = []

    def start_response(_status: str, pairs: list[tuple[str, str]], *_: Any) -> Any:
        headers.extend(_encoded(pairs))

    response = django(environ, start_response)
    if type(response) is StreamingHttpResponse and environ["REQUEST_METHOD"] != "HEAD":
        return Answer(response.status_code, headers, b"", rest=iter(response))
    try:
        body = b"" if type(response) is StreamingHttpResponse else b"".join(response)
    finally:
        response.close()
    waiter, live = getattr(response, "waiter", None), getattr(response, "live", None)
    return Answer(response.status_code, headers, body, waiter, live=live)


def _encoded(pairs: Iterable[tuple[str, str]]) -> Headers:
    return [(name.encode(), value.strip().encode("latin-1")) for name, value in pairs]
