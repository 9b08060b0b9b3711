"""Reading the feed, with long-polling."""

import time
from functools import partial
from typing import Any

from django.conf import settings
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http import errors, pipeline
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from a2a.http.waiting import Waiter
from access import wait_slots
from contracts.messages import feed_reader
from core.actors import Actor
from core.refusals import quoted

MAX_EVENTS = 100
LATEST = "latest"


class Cursor(serializers.RegexField):
    def run_validators(self, value: Any) -> None:
        if value != LATEST and not (value.isascii() and value.isdigit() and len(value) <= 100):
            raise ValidationError(f"must be a seq, from 0 up, or {LATEST}, not {quoted(value)}")

    def to_internal_value(self, data: Any) -> str:
        return str(data).lower()


class EventQuery(query.Query):
    after = Cursor(
        f"^([0-9]+|{LATEST})$",
        required=False,
        help_text=f"The last seq seen, or `{LATEST}`. Absent: from the oldest kept.",
    )
    wait = query.Bounded(
        0,
        settings.A2A_MAX_WAIT_SECONDS,
        default=0,
        help_text="Seconds to wait if there is no event yet.",
    )
    limit = query.Clamped(1, MAX_EVENTS, default=MAX_EVENTS, help_text=f"Up to {MAX_EVENTS}.")


class Events(Signed):
    reading = Operation(Effect.READ, is_feed=True, may_use_cached_key=True)

    @described("read_events", outputs.EventPage, query=EventQuery)
    async def get(self) -> Reply:
        """The caller's events after a cursor, in order, waiting for one if asked to."""
        after, seconds, limit = self.query.get("after"), self.query["wait"], self.query["limit"]
        since = time.monotonic()
        if after == LATEST:
            batch = await feed_reader.from_now(self.actor)
        else:
            batch = await feed_reader.read(self.actor, int(after) if after else None, limit)

        reply = _page(batch)
        if seconds and not batch.items:
            await wait_slots.take(self.actor, seconds)
            # The waiter holds only the actor, so that the request's memory is freed.
            reply.waiter = Waiter(
                self.actor,
                seen=batch.next,
                since=since,
                seconds=seconds,
                look=partial(_look_again, self.actor, batch.next, limit),
            )
        return reply


async def _look_again(actor: Actor, after: int, limit: int) -> Reply | None:
    try:
        batch = await feed_reader.read(actor, after, limit)
    except Exception as error:
        where = {"method": "GET", "path": "/api/v1/events"}
        return errors.render(await pipeline.refusal_while_waiting(actor, error, **where))
    return _page(batch) if batch.items else None


def _page(batch: feed_reader.Batch) -> Reply:
    data = [_event(item) for item in batch.items]
    return Reply.json({"data": data, "next": batch.next, "epoch": batch.epoch})


def _event(item: feed_reader.Item) -> dict[str, Any]:
    event = {"id": item.id, "seq": item.seq, **item.payload}
    if item.message:
        event["message"] = outputs.message(item.message, item.payload["data"]["turns_remaining"])
    return event
