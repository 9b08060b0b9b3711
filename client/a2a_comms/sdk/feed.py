"""Chooses the requests that follow the feed. It does no I/O, so any kind of loop can drive it."""

import math
import time
from dataclasses import replace
from typing import Literal

from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk.errors import CursorExpired
from a2a_comms.sdk.files import texts
from a2a_comms.sdk.models import EventPage, FeedEvent
from a2a_comms.sdk.transport.calls import Call, Plan, directly, lowercase_fields, read_one
from a2a_comms.sdk.transport.retries import Outage, patiently

#: The last `seq` seen. None is before the oldest event kept, and "latest" after the newest.
After = int | Literal["latest"] | None

_SHORTEST_EMPTY_WAIT = 0.5


def whole_seconds(wait: float) -> int:
    """Return how long to ask the server to wait, which it counts in whole seconds."""
    if not 0 <= wait < math.inf:
        raise InvalidInput("wait is a number of seconds, 0 or more.")
    return math.ceil(wait)


def events_call(after: After, wait: float = 0, limit: int | None = None) -> Call[EventPage]:
    seconds = whole_seconds(wait)
    query = lowercase_fields(after=after, wait=seconds or None, limit=limit)
    return Call("GET", "/events", read_one(EventPage), query=query, held_for=seconds)


class FeedReader:
    """Follows the feed. Run `next_events()` until `is_finished`."""

    def __init__(self, after: After, wait: float, timeout: float | None, epoch: str | None) -> None:
        self._after, self._wait, self._epoch = after, wait, epoch
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._has_asked = self._caught_up = False
        self._outage = Outage()

    @property
    def is_finished(self) -> bool:
        return self._caught_up or (self._has_asked and not self._time_left())

    def next_events(self) -> Plan[tuple[FeedEvent, ...]]:
        asked_at, self._has_asked = time.monotonic(), True
        # "latest" is first turned into a number without waiting. If a wait from "latest" failed,
        # its retry would skip the events that came meanwhile.
        wait = 0 if self._after == "latest" else min(self._wait, self._time_left())
        call = replace(events_call(self._after, wait), retried=not self._wait)
        try:
            page: EventPage = yield call
        except A2AError as error:
            if not self._wait:
                raise
            yield min(self._outage.pause_after(error), self._time_left())
            return ()
        self._outage.end()
        require_epoch(page, self._epoch)
        if not page.data and self._after != "latest" and self._wait > 0:
            yield pause_after_empty_page(asked_at)
        self._caught_up = not (page.data or self._wait)
        self._after, self._epoch = page.next, page.epoch
        return page.data

    def with_text(self, event: FeedEvent) -> Plan[FeedEvent]:
        return texts.restore(event, patiently(self._deadline) if self._wait else directly)

    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)


def require_epoch(page: EventPage, epoch: str | None) -> None:
    if epoch not in (None, page.epoch):
        message = "The platform was restored from a backup, so its events are numbered anew."
        raise CursorExpired(message, 410, {"code": "CURSOR_EXPIRED", "epoch": page.epoch})


def pause_after_empty_page(asked_at: float) -> float:
    """Return a short pause, since a server that is shutting down ends every wait at once."""
    return max(asked_at + _SHORTEST_EMPTY_WAIT - time.monotonic(), 0)
