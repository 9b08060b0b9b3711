"""From a request's first byte to its reply: the deadline, the queue, and then a door or a page."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.urls import resolve

from a2a.http import errors, large_bodies, outages, pages, pipeline
from a2a.http.doors import Door
from a2a.http.fair_queue import FairQueue, Sender
from a2a.http.replies import Reply
from a2a.http.requests import Receive, Request
from core import db
from core.refusals import Code, Refusal

DASHBOARD_THREADS = 3  # One person can use two, so a slow page still leaves them the kill switch.
PLACES_WITHOUT_THREAD = 12  # A send needs no thread, and those that wait together share a commit.
PROBE_THREADS = 2


class Lane(NamedTuple):
    """Each kind of request has a queue and threads of its own, so that none can starve another."""

    queue: FairQueue
    threads: ThreadPoolExecutor


def _lane(name: str, threads: int, more_places: int = 0) -> Lane:
    queue = FairQueue(threads, settings.A2A_MAX_QUEUE, more_places=more_places)
    return Lane(queue, ThreadPoolExecutor(threads, name))


API = _lane("api", settings.A2A_WEB_THREADS, PLACES_WITHOUT_THREAD)
DASHBOARD = _lane("dashboard", DASHBOARD_THREADS)
# Health probes have their own lanes, so that an overloaded node is not restarted as dead.
_PROBES = {f"/api/v1/{name}": _lane(name, PROBE_THREADS) for name in ("health", "ready")}
_django = WSGIHandler()
_resolve_cached = lru_cache(maxsize=2048)(resolve)


def lane_of(path: str) -> Lane:
    """Django's handler must get no door's path. A pattern's `$` also matches before a line feed."""
    is_prefix = path.removesuffix("\n") in ("/api", "/a2a", "/.well-known")
    if is_prefix or path.startswith(("/api/", "/a2a/", "/.well-known/")):
        return _PROBES.get(path.removesuffix("/"), API)
    return DASHBOARD


async def respond(request: Request, lane: Lane, receive: Receive) -> Reply | None:
    """Returns None if the client has gone."""
    try:
        if large_bodies.may_hold_files(request):
            async with large_bodies.spooled(request, receive):
                return await _respond(request, lane, receive)
        if large_bodies.is_upload(request):
            request.body, request.max_length = b"", request.length
        return await _respond(request, lane, receive)
    except TimeoutError:
        refusal = _too_slow() if request.body is None else outages.overdue()
    except Exception as error:
        refusal = errors.as_refusal(error, request.visitor.request_id)
    if lane is DASHBOARD:
        as_text = Reply(str(refusal).encode(), "text/plain", errors.STATUS[refusal.code])
        return errors.mark_refused(as_text, refusal)
    return _door_for(request)[1].refuse(refusal)


async def _respond(request: Request, lane: Lane, receive: Receive) -> Reply | None:
    async with asyncio.timeout(settings.A2A_ANSWER_SECONDS) as deadline:
        # The body is read before the queue, so that a slow sender holds no place in it.
        if request.body is None and not await request.read_body(receive):
            return None
        await lane.queue.enter(sender := _sender(request))
        over_limit = False
        try:
            if lane is DASHBOARD:
                deadline.reschedule(None)  # A person can wait for a slow page.
                return await db.in_thread(lane.threads, pages.serve, _django, request)
            request.endpoint, door = _door_for(request)
            reply = await pipeline.respond(door, None if lane is API else lane.threads)
            over_limit = reply.refusal is Code.RATE_LIMITED
        finally:
            lane.queue.leave(sender, over_limit=over_limit)
    return await pipeline.answer(door, reply.then(receive)) if reply.then else reply


def _door_for(request: Request) -> tuple[str, Door]:
    """The endpoint's label and its door. Every path under a door's prefix has a route."""
    path = request.path.removesuffix("/")
    match = _resolve_cached(path) if len(path) < 200 else resolve(path)
    return match.func.__name__, match.func(request, match.url_name, match.kwargs)


def _sender(request: Request) -> Sender:
    named = request.header(b"x-api-key") or request.header(b"authorization")
    return request.visitor.network, named or request.header(b"cookie")


def _too_slow() -> Refusal:
    message = f"The body did not arrive within {settings.A2A_ANSWER_SECONDS} seconds."
    return Refusal(Code.BODY_TOO_SLOW, message)
