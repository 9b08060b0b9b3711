"""What the web server runs: a thin ASGI front, with Django behind it.

Reading a body and waiting for an event both happen on the event loop, so they hold no thread.
"""

import asyncio
import gc
import os
import time
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import Executor
from contextlib import aclosing, suppress

import django
from django.conf import settings
from django.db import OperationalError, connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "a2a.settings")
django.setup(set_prefix=False)

# These load models, and so come after Django is set up.
from a2a import admission, gateway, unread
from a2a.admission import api_threads, dashboard_threads
from a2a.api import handler
from a2a.gateway import Answer, Message, Receive, Send
from a2a.middleware import identify
from a2a.monitoring import logs, requests
from a2a.waiting import WaitingRoom
from core import db
from core.refusals import SetupError

# The web server takes some dozens of pieces, of any size, before it waits for the client.
PIECE_BYTES = 8192

_waiting_room = WaitingRoom(api_threads)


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
        answer = Answer.of(later).replacing(answer) if later else answer
    await send({"type": "http.response.start", "status": answer.status, "headers": answer.headers})
    if answer.live:
        await _stream(answer.live(_waiting_room), receive, send)
    elif answer.rest or (answer.reader and len(answer.body) > unread.LARGE_BYTES):
        threads = api_threads if handler.takes(scope["path"]) else dashboard_threads
        with unread.counting(answer.reader):
            await _stream(_made_in(threads, answer.rest or iter([answer.body])), receive, send)
    else:
        await send({"type": "http.response.body", "body": answer.body})


async def _first_answer(scope: Message, receive: Receive) -> Answer | None:
    started, environ = time.perf_counter(), gateway.environ_of(scope)
    request_id = identify(environ).request_id or ""
    logs.request_id.set(request_id)
    if answer := await admission.answer(environ, receive):
        answer.headers.append((b"X-Request-Id", request_id.encode()))
        answer.headers.append((b"X-Content-Type-Options", b"nosniff"))
        if gateway.WHOLLY_READ not in environ:
            answer.headers.append((b"Connection", b"close"))
        requests.record(environ, answer, time.perf_counter() - started)
    return answer


async def _made_in(threads: Executor, pieces: Iterator[bytes]) -> AsyncGenerator[bytes, None]:
    """A thread is held only while a piece is made, so a slow reader holds none."""
    while (piece := await db.in_thread(threads, next, pieces, None)) is not None:
        for start in range(0, len(piece), PIECE_BYTES):
            yield piece[start : start + PIECE_BYTES]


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


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    asyncio.get_running_loop().set_default_executor(api_threads)
    try:
        await asyncio.to_thread(_warm_up)
    except SetupError as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    saving = asyncio.create_task(requests.keep_saving())
    async with _waiting_room.open():
        await send({"type": "lifespan.startup.complete"})
        await receive()
    saving.cancel()
    await requests.save()
    await send({"type": "lifespan.shutdown.complete"})


def _warm_up() -> None:
    """Load the views, and refuse to start under an unsafe role. A store may still be down."""
    __import__(settings.ROOT_URLCONF)
    gc.freeze()
    try:
        connection.ensure_connection()
    except OperationalError:
        return
