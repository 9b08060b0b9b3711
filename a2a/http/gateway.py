"""From an ASGI request to what Django expects, and from Django's response back."""

import math
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponseBase, StreamingHttpResponse

from a2a.http.unread import Reader
from a2a.http.waiting import Waiter, WaitingRoom
from core.chunks import Body
from core.refusals import Allowance

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
# Set as a response's `live`, it makes the body on the event loop, and is closed if the client goes.
LiveBody = Callable[[WaitingRoom], AsyncGenerator[Body, None]]

# A body said to be too large is still read this far, or its sender may meet a reset and no answer.
MOST_DISCARDED = 1_000_000
WHOLLY_READ = "a2a.wholly_read"
_STRANGER = Reader(None, "")


class Answer(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes
    refusal: str | None = None
    waiter: Waiter | None = None
    rest: Iterator[bytes] | None = None  # of a streamed body; each piece may use the database
    live: LiveBody | None = None
    reader: Reader = _STRANGER  # whom it counts against, while it is large and unread

    @classmethod
    def of(cls, response: HttpResponseBase, method: str = "") -> "Answer":
        headers = _encoded(response.items())
        for cookie in response.cookies.values():
            headers += _encoded([("Set-Cookie", cookie.output(header=""))])
        if not response.has_header("Cache-Control"):
            headers.append((b"Cache-Control", b"no-store"))
        marks = vars(response)
        reader = marks.get("reader", _STRANGER)
        if allowance := marks.get("allowance"):
            headers += _reported(allowance)
        if type(response) is StreamingHttpResponse:
            rest = None if method == "HEAD" else iter(response)
            return cls(response.status_code, headers, b"", rest=rest, reader=reader)
        body = b"".join(response)
        refusal, waiter, live = marks.get("refusal"), marks.get("waiter"), marks.get("live")
        return cls(response.status_code, headers, body, refusal, waiter, live=live, reader=reader)

    def replacing(self, earlier: "Answer") -> "Answer":
        """On top of the headers that an answer which was held back already owed."""
        headers = list(dict([*earlier.headers, *self.headers]).items())
        return self._replace(headers=headers, reader=earlier.reader)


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
    }
    for raw_name, raw_value in scope["headers"]:
        if (name := _environ_name(raw_name)) is None:
            continue
        value = raw_value.decode("latin-1")
        if name in environ:
            value = f"{environ[name]}{'; ' if name == 'HTTP_COOKIE' else ','}{value}"
        environ[name] = value
    # Everything is UTF-8. Django would obey a `charset`, and fails on odd ones before any view.
    environ["CONTENT_TYPE"] = environ.get("CONTENT_TYPE", "").partition(";")[0]
    return environ


@lru_cache(maxsize=64)
def _environ_name(header: bytes) -> str | None:
    if b"_" in header:
        return None  # X_Forwarded_For would otherwise pass for a header that a proxy vouches for
    name = header.decode("latin-1").upper().replace("-", "_")
    return name if name in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{name}"


async def read_body(environ: dict[str, Any], receive: Receive) -> bool:
    """Keep nothing past the limit: the length then tells the view to refuse. False if gone."""
    declared, length, pieces = int(environ.get("CONTENT_LENGTH") or 0), 0, []
    most = MOST_DISCARDED if declared else 0
    while max(declared, length) <= settings.A2A_MAX_BODY_BYTES + most:
        message = await receive()
        if message["type"] == "http.disconnect":
            return False
        length += len(piece := message.get("body", b""))
        if length <= settings.A2A_MAX_BODY_BYTES:
            pieces.append(piece)
        if not message.get("more_body"):
            environ[WHOLLY_READ] = True
            break
    environ["CONTENT_LENGTH"] = str(max(declared, length))
    environ["wsgi.input"] = BytesIO(b"".join(pieces))
    return True


def serve_page(django: WSGIHandler, environ: dict[str, Any]) -> Answer:
    response = django(environ, lambda *_: None)  # type: ignore[arg-type]
    answer = Answer.of(response, environ["REQUEST_METHOD"])
    if not answer.rest:
        response.close()
    return answer


def _reported(allowance: Allowance) -> list[tuple[bytes, bytes]]:
    return [
        (b"X-RateLimit-Limit", b"%d" % allowance.limit),
        (b"X-RateLimit-Remaining", b"%d" % allowance.remaining),
        (b"X-RateLimit-Reset", b"%d" % math.ceil(time.time() + allowance.frees_in)),
    ]


def _encoded(pairs: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.strip().encode("latin-1")) for name, value in pairs]
