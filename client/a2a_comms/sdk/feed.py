"""Chooses the requests that follow the feed. It does no I/O, so any kind of loop can drive it."""

import math
import time

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.endpoints.events import After, events_call
from a2a_comms.sdk.errors import CursorExpired
from a2a_comms.sdk.event_models import EventPage, FeedEvent
from a2a_comms.sdk.transport.calls import Call
from a2a_comms.sdk.transport.retries import Outage

_SHORTEST_EMPTY_WAIT = 0.5


class FeedReader:
    """Until `next_call()` is None: run it, report to `take` or `failed`, and sleep for `pause`."""

    def __init__(self, after: After, wait: float, timeout: float | None, epoch: str | None) -> None:
        self.pause = 0.0
        self._after, self._wait, self._epoch = after, wait, epoch
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._asked_at: float | None = None
        self._caught_up = False
        self._outage = Outage()

    def next_call(self) -> Call[EventPage] | None:
        if self._caught_up or (self._asked_at is not None and not self._time_left()):
            return None
        self._asked_at = time.monotonic()
        # "latest" is first turned into a number without waiting. If a wait from "latest" failed,
        # its retry would skip the events that came meanwhile.
        wait = 0 if self._after == "latest" else min(self._wait, self._time_left())
        return events_call(self._after, wait)

    def take(self, page: EventPage) -> tuple[FeedEvent, ...]:
        self._outage.end()
        require_epoch(page, self._epoch)
        waited = not page.data and self._after != "latest" and self._wait > 0
        self.pause = pause_after_empty_page(self._asked_at or 0) if waited else 0
        self._caught_up = not (page.data or self._wait)
        self._after, self._epoch = page.next, page.epoch
        return page.data

    def failed(self, error: A2AError) -> None:
        if not self._wait:
            raise error
        self.pause = min(self._outage.pause_after(error), self._time_left())

    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)


def require_epoch(page: EventPage, epoch: str | None) -> None:
    if epoch not in (None, page.epoch):
        message = "The platform was restored from a backup, so its events are numbered anew."
        raise CursorExpired(message, 410, {"code": "CURSOR_EXPIRED", "epoch": page.epoch})


def pause_after_empty_page(asked_at: float) -> float:
    """Return a short pause, since a server that is shutting down ends every wait at once."""
    return max(asked_at + _SHORTEST_EMPTY_WAIT - time.monotonic(), 0)
