"""What the web server runs: a thin ASGI front, with Django's WSGI handler behind it.

Reading a body and waiting for an event both happen on the event loop, so they hold no thread. The
API and the dashboard have threads of their own, so neither can starve the other.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import aclosing, suppress

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import OperationalError, connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "a2a.settings")
_django = get_wsgi_application()

# These load models, and so come after Django is set up.
from a2a import gateway, outages
from a2a.api import errors
from a2a.gateway import Answer, Message, Receive, Send
from a2a.middleware import REQUEST_ID, is_api
from a2a.waiting import WaitingRoom
from core import db
from core.refusals import SetupError

DASHBOARD_THREADS = 2

_api_threads = ThreadPoolExecutor(settings.A2A_WEB_THREADS, "api")
_dashboard_threads = ThreadPoolExecutor(DASHBOARD_THREADS, "dashboard")
_waiting_room = WaitingRoom(_api_threads)


async def application(scope: Message, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
        return
    answer = await _first_answer(scope, receive)
    if answer is None:
        return
    if answer.waiter:
        # The body has been read, so all that can still be received is that the client has gone.
        later = await _waiting_room.wait(answer.waiter, gone=asyncio.ensure_future(receive()))
        answer = Answer.of(later, answer.headers) if later else answer
    await send({"type": "http.response.start", "status": answer.status, "headers": answer.headers})
    if answer.live:
        await _stream(answer.live(_waiting_room), receive, send)
    elif answer.rest:
        threads = _api_threads if is_api(scope["path"]) else _dashboard_threads
        await _stream(_made_in(threads, answer.rest), receive, send)
    else:
        await send({"type": "http.response.body", "body": answer.body})


async def _made_in(threads: Executor, pieces: Iterator[bytes]) -> AsyncGenerator[bytes, None]:
    """A thread is held only while a piece is made, so a slow reader holds none."""
    while (piece := await db.in_thread(threads, next, pieces, None)) is not None:
        yield piece


async def _stream(pieces: AsyncGenerator[bytes, None], receive: Receive, send: Send) -> None:
    """If making a piece fails, the body is left without its end, and the client can tell."""

    async def write() -> None:
        async with aclosing(pieces):
            async for piece in pieces:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body", "body": b""})

    writing, gone = asyncio.create_task(write()), asyncio.ensure_future(receive())
    gone.add_done_callback(lambda _: writing.cancel())
    try:
        with suppress(asyncio.CancelledError):
            await writing
    finally:
        gone.cancel()


async def _first_answer(scope: Message, receive: Receive) -> Answer | None:
    environ, loop = gateway.environ_of(scope), asyncio.get_running_loop()
    if not await gateway.read_body(environ, receive):
        return None
    if not is_api(environ["PATH_INFO"]):
        return await loop.run_in_executor(_dashboard_threads, gateway.serve, _django, environ)
    # A database that is connected but silent holds a thread for ever; the client need not wait.
    try:
        async with asyncio.timeout(settings.A2A_ANSWER_SECONDS):
            return await loop.run_in_executor(_api_threads, gateway.serve, _django, environ)
    except TimeoutError:
        request_id = [(b"X-Request-Id", environ[REQUEST_ID].encode())]
        return Answer.of(errors.render(outages.overdue()), request_id)


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    try:
        await asyncio.get_running_loop().run_in_executor(_api_threads, _warm_up)
    except SetupError as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    async with _waiting_room.open():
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
