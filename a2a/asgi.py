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
from a2a.http import dispatch, large_bodies, sockets, unread
from a2a.http.replies import Reply
from a2a.http.requests import AsgiMessage, Receive, Request, Send
from a2a.http.streaming import FILE_FRAME_BYTES, FRAME_BYTES, BodyWriter, only
from a2a.http.waiting import WaitingRoom
from a2a.monitoring import logs, requests
from core import async_db
from core.refusals import SetupError

_waiting_room = WaitingRoom(dispatch.API.threads)


async def application(scope: AsgiMessage, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
        return
    sockets.limit_unread(int(scope["server"][1]), unread.READ_SECONDS)
    request = Request(scope)
    lane = dispatch.lane_of(request.path)
    reply = await _first_reply(request, lane, receive)
    reader, is_left_unread = request.reader, request.body == b"" and not request.is_wholly_read
    del request  # Its body is freed, since the reply may wait or be read for a long time.
    if reply is None:
        return
    if reply.waiter:
        # The body has been read, so all that can still be received is that the client has gone.
        gone = asyncio.ensure_future(receive())
        if later := await _waiting_room.wait(reply.waiter, gone):
            later.headers = reply.headers | later.headers
            reply = later
    headers = reply.asgi_headers()
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    if isinstance(reply.body, bytes):
        # Of a reply to HEAD, the web server writes no body.
        is_small = len(reply.body) <= unread.SMALL_BYTES or scope["method"] == "HEAD"
        if is_small and not reply.live:
            await send({"type": "http.response.body", "body": reply.body})
            if is_left_unread:
                await large_bodies.linger(receive)
            return
    parts = reply.live(_waiting_room) if reply.live else only(reply.body)
    frame_bytes = FILE_FRAME_BYTES if reply.threads else FRAME_BYTES
    await BodyWriter(scope, send, reader, reply.threads or lane.threads, frame_bytes).write(
        parts, receive
    )


async def _first_reply(request: Request, lane: dispatch.Lane, receive: Receive) -> Reply | None:
    started, request_id = time.perf_counter(), request.visitor.request_id or ""
    logs.request_id.set(request_id)
    if reply := await dispatch.respond(request, lane, receive):
        reply.headers |= {"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff"}
        if not request.is_wholly_read:
            reply.headers["Connection"] = "close"
        if request.method == "HEAD" and not isinstance(reply.body, bytes):
            reply.body = b""
        requests.record(request, reply, time.perf_counter() - started)
    return reply


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    asyncio.get_running_loop().set_default_executor(dispatch.API.threads)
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
    await async_db.close()
    await send({"type": "lifespan.shutdown.complete"})


def load_views() -> None:
    __import__(settings.ROOT_URLCONF)
    gc.freeze()  # A collection would visit every object, and so copy each page that forks share.


def _warm_up() -> None:
    """Load the views, and refuse to start under an unsafe role. A store may still be down."""
    load_views()
    try:
        connection.ensure_connection()
    except OperationalError:
        return
