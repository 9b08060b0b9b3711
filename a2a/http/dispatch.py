"""From a request's first byte to its answer: the deadline, the queue, and the view or a refusal."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpResponse

from a2a.api import handler
from a2a.api.endpoints import PROBE_THREADS, PROBES
from a2a.bridge.errors import render_unread
from a2a.http import errors, gateway, outages
from a2a.http.fair_queue import FairQueue, Sender
from a2a.http.gateway import Answer, Receive
from a2a.middleware import identify
from core import db
from core.refusals import Code, Refusal

DASHBOARD_THREADS = 3  # one person can use two, so a slow page leaves them the kill switch
PLACES_WITHOUT_THREAD = 4  # a send needs none, and the more run together the less each costs

# The API and the dashboard have queues and threads of their own, so neither can starve the other.
api_threads = ThreadPoolExecutor(settings.A2A_WEB_THREADS, "api")
dashboard_threads = ThreadPoolExecutor(DASHBOARD_THREADS, "dashboard")
_api_queue = FairQueue(
    settings.A2A_WEB_THREADS, settings.A2A_MAX_QUEUE, more_places=PLACES_WITHOUT_THREAD
)
_dashboard_queue = FairQueue(DASHBOARD_THREADS, settings.A2A_MAX_QUEUE)
# Or overload would make every node look dead at once.
_probe_queues = {
    f"/api/v1/{name}": FairQueue(PROBE_THREADS, settings.A2A_MAX_QUEUE) for name in PROBES
}
_pages = WSGIHandler()


async def answer(environ: dict[str, Any], receive: Receive) -> Answer | None:
    """None if the client has gone. A body is read before the queue, so a slow one holds no turn."""
    path, sender = environ["PATH_INFO"], _sender(environ)
    for_api = handler.takes(path)
    queue = _probe_queues.get(path, _api_queue) if for_api else _dashboard_queue
    try:
        async with asyncio.timeout(settings.A2A_ANSWER_SECONDS) as deadline:
            if not await gateway.read_body(environ, receive):
                return None
            await queue.enter(sender)
            refused = None
            try:
                if for_api:
                    response = await handler.respond(WSGIRequest(environ))
                    given = Answer.of(response, environ["REQUEST_METHOD"])
                    refused = given.refusal
                    return given
                deadline.reschedule(None)  # a person can wait
                return await db.in_thread(dashboard_threads, gateway.serve_page, _pages, environ)
            finally:
                queue.leave(sender, over_limit=refused == Code.RATE_LIMITED)
    except TimeoutError:
        refusal = outages.overdue() if "wsgi.input" in environ else _too_slow()
    except Exception as error:
        refusal = errors.as_refusal(error, identify(environ).request_id)
    if path.startswith("/a2a/"):
        return Answer.of(render_unread(path, refusal))
    if for_api:
        return Answer.of(errors.render(refusal))
    page = HttpResponse(str(refusal), "text/plain", errors.STATUS[refusal.code])
    return Answer.of(errors.as_refused(page, refusal))


def _sender(environ: dict[str, Any]) -> Sender:
    credential = environ.get("HTTP_X_API_KEY") or environ.get("HTTP_AUTHORIZATION")
    return identify(environ).customer, credential or environ.get("HTTP_COOKIE", "")


def _too_slow() -> Refusal:
    message = f"The body did not arrive within {settings.A2A_ANSWER_SECONDS} seconds."
    return Refusal(Code.BODY_TOO_SLOW, message)
