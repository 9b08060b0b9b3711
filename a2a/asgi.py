"""What the web server runs: a thin ASGI front, with Django's WSGI handler behind it.

The front reads each body on the event loop, so a slow client holds no thread. The API and the
dashboard have threads of their own, so neither can starve the other.
"""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any
from urllib.parse import unquote_to_bytes
from uuid import uuid4

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import OperationalError, connection

from a2a import outages
from a2a.api import errors
from a2a.middleware import REQUEST_ID, is_api
from core.refusals import SetupError

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

DASHBOARD_THREADS = 2

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "a2a.settings")
_django = get_wsgi_application()
_api_threads = ThreadPoolExecutor(settings.A2A_WEB_THREADS, "api")
_dashboard_threads = ThreadPoolExecutor(DASHBOARD_THREADS, "dashboard")


async def application(scope: Message, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
        return
    environ = _environ(scope)
    if not await _read_body(environ, receive):
        return
    status, headers, body = await _in_a_thread(environ)
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _in_a_thread(environ: dict[str, Any]) -> tuple[int, Headers, bytes]:
    loop = asyncio.get_running_loop()
    if not is_api(environ["PATH_INFO"]):
        return await loop.run_in_executor(_dashboard_threads, _serve, environ)
    # A database that is connected but silent holds a thread for ever; the client need not wait.
    try:
        async with asyncio.timeout(settings.A2A_ANSWER_SECONDS):
            return await loop.run_in_executor(_api_threads, _serve, environ)
    except TimeoutError:
        response = errors.render(outages.overdue())
        response["X-Request-Id"] = environ[REQUEST_ID]
        return response.status_code, _encoded(response.items()), response.content


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    try:
        await asyncio.get_running_loop().run_in_executor(_api_threads, _warm_up)
    except SetupError as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await send({"type": "lifespan.shutdown.complete"})


def _warm_up() -> None:
    """Load the views, and refuse to start under an unsafe role. A store may still be down."""
    __import__(settings.ROOT_URLCONF)
    try:
        connection.ensure_connection()
    except OperationalError:
        return


def _environ(scope: Message) -> dict[str, Any]:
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


async def _read_body(environ: dict[str, Any], receive: Receive) -> bool:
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


def _encoded(pairs: Iterable[tuple[str, str]]) -> Headers:
    return [(name.encode(), value.strip().encode("latin-1")) for name, value in pairs]


def _serve(environ: dict[str, Any]) -> tuple[int, Headers, bytes]:
    headers: Headers = []

    def start_response(_status: str, pairs: list[tuple[str, str]], *_: Any) -> Any:
        headers.extend(_encoded(pairs))

    response = _django(environ, start_response)
    try:
        body = b"".join(response)
    finally:
        response.close()
    return response.status_code, headers, body
