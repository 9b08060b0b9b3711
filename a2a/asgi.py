"""What the web server runs: a thin ASGI front, with Django behind it.

Reading a body and waiting for an event both happen on the event loop, so they hold no thread.
"""

import asyncio
import gc
import os
import time

import django
from django.conf import settings
from django.db import OperationalError, connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "a2a.settings")
django.setup(set_prefix=False)

# These load models, and so come after Django is set up.
from a2a.api import handler
from a2a.http import dispatch, gateway, sockets, unread
from a2a.http.dispatch import api_threads, dashboard_threads
from a2a.http.gateway import Answer, Message, Receive, Send
from a2a.http.streaming import BodyWriter, only
from a2a.http.waiting import WaitingRoom
from a2a.middleware import identify
from a2a.monitoring import logs, requests
from core.refusals import SetupError

_waiting_room = WaitingRoom(api_threads)


async def application(scope: Message, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
        return
    sockets.limit_unread(int(scope["server"][1]), unread.READ_SECONDS)
    answer = await _first_answer(scope, receive)
    if answer is None:
        return
    if answer.waiter:
        # The body has been read, so all that can still be received is that the client has gone.
        later = await _waiting_room.wait(answer.waiter, gone=asyncio.ensure_future(receive()))
        answer = Answer.of(later).replacing(answer) if later else answer
    await send({"type": "http.response.start", "status": answer.status, "headers": answer.headers})
    # Of an answer to HEAD, the web server writes no body.
    is_large = len(answer.body) > unread.SMALL_BYTES and scope["method"] != "HEAD"
    if not (is_large or answer.rest or answer.live):
        await send({"type": "http.response.body", "body": answer.body})
        return
    parts = answer.live(_waiting_room) if answer.live else only(answer.rest or answer.body)
    threads = api_threads if handler.takes(scope["path"]) else dashboard_threads
    await BodyWriter(scope, send, answer.reader, threads).write(parts, receive)


async def _first_answer(scope: Message, receive: Receive) -> Answer | None:
    started, environ = time.perf_counter(), gateway.environ_of(scope)
    request_id = identify(environ).request_id or ""
    logs.request_id.set(request_id)
    if answer := await dispatch.answer(environ, receive):
        answer.headers.append((b"X-Request-Id", request_id.encode()))
        answer.headers.append((b"X-Content-Type-Options", b"nosniff"))
        if gateway.WHOLLY_READ not in environ:
            answer.headers.append((b"Connection", b"close"))
        requests.record(environ, answer, time.perf_counter() - started)
        if answer.reader.owner is None:
            return answer._replace(reader=unread.Reader(None, identify(environ).customer))
    return answer


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    asyncio.get_running_loop().set_default_executor(api_threads)
    try:
        await asyncio.to_thread(_warm_up)
    except SetupError as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    saving = asyncio.create_task(requests.keep_saving())
    dropping = asyncio.create_task(unread.keep_dropping_revoked())
    async with _waiting_room.open():
        await send({"type": "lifespan.startup.complete"})
        await receive()
    saving.cancel()
    dropping.cancel()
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
