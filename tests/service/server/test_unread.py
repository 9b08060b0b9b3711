"""The memory of an answer that is refused."""

import asyncio
import gc
import weakref

from django.http import HttpResponse

from a2a.api.endpoints import Unsigned
from a2a.http import pipeline
from a2a.http.requests import Request
from a2a.http.unread import MEGABYTE
from core.refusals import RateLimited


def test_an_answer_that_is_refused_is_freed_at_once():
    built = []

    class Refusing(Unsigned):
        group = "refusing"

        async def get(self):
            answer = HttpResponse(b"x" * MEGABYTE)
            built.append(weakref.ref(answer))
            raise RateLimited("answers", 1, 1)

    request = Request({"method": "GET", "raw_path": b"/", "query_string": b"", "headers": []})
    gc.disable()
    try:
        reply = asyncio.run(pipeline.respond(Refusing.as_view()(request, None, {})))
        assert (reply.status, built[0]()) == (429, None)
    finally:
        gc.enable()
