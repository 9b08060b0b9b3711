"""The feed."""

from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter

from a2a.api import query, shapes
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http import errors
from a2a.http.waiting import Waiter
from access import wait_slots
from audit import refusals
from contracts.messages import feed_reader
from core.actors import Actor
from core.refusals import Code, Refusal, quoted

MOST_EVENTS = 100
LATEST = "latest"


class Events(Signed):
    is_feed = True

    @described(
        "read_events",
        shapes.EventPage,
        parameters=(
            OpenApiParameter(
                "after",
                str,
                pattern=f"^([0-9]+|{LATEST})$",
                description=f"The last seq seen, or `{LATEST}`. Absent: from the oldest kept.",
            ),
            OpenApiParameter("wait", int, description="Seconds to wait if there is no event yet."),
            OpenApiParameter("limit", int, description=f"Up to {MOST_EVENTS}, the default."),
        ),
    )
    def get(self) -> HttpResponse:
        """The caller's events after a cursor, in order, waiting for one if asked to."""
        after = query.word(self.http, "after")
        seconds = query.bounded(self.http, "wait", 0, 0, settings.A2A_MAX_WAIT_SECONDS)
        limit = query.whole(self.http, "limit", MOST_EVENTS, 1, MOST_EVENTS)
        if after == LATEST:
            batch = feed_reader.from_now(self.actor)
        else:
            batch = feed_reader.read(self.actor, _cursor(after), limit)

        response = _page(batch)
        if seconds and not batch.items:
            wait_slots.take(self.actor, seconds)
            # The waiter holds only the actor, so that the request's memory is freed.
            response.waiter = Waiter(  # type: ignore[attr-defined]
                self.actor,
                seen=batch.next,
                seconds=seconds,
                look=partial(_look_again, self.actor, batch.next, limit),
                leave=partial(wait_slots.give_back, self.actor),
            )
        return response


def _cursor(after: str) -> int | None:
    if after and not (after.isascii() and after.isdigit() and len(after) <= 100):
        message = f"after must be a seq, from 0 up, or {LATEST}, not {quoted(after)}."
        raise Refusal(Code.VALIDATION_ERROR, message)
    return int(after) if after else None


def _look_again(actor: Actor, after: int, limit: int) -> HttpResponse | None:
    try:
        try:
            batch = feed_reader.read(actor, after, limit)
        except Refusal as refusal:
            refusals.record(actor, refusal.code, method="GET", path="/api/v1/events")
            raise
    except Exception as error:
        return errors.render(errors.as_refusal(error, actor.request_id))
    return _page(batch) if batch.items else None


def _page(batch: feed_reader.Batch) -> HttpResponse:
    data = [_event(item) for item in batch.items]
    return errors.json_response({"data": data, "next": batch.next, "epoch": batch.epoch})


def _event(item: feed_reader.Item) -> dict[str, Any]:
    event = {"id": item.id, "seq": item.seq, **item.payload}
    if item.message:
        event["message"] = shapes.message(item.message, item.turns_remaining)
    return event
