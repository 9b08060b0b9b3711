"""Follows the feed from a stored cursor, so that a crash repeats an event and never skips one."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from a2a_comms.agent.cursor import Cursor, Position, cursor_name
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk import feed
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import CursorExpired, CursorUnusable, RateLimited, Unauthorized
from a2a_comms.sdk.models import EventPage, FeedEvent
from a2a_comms.sdk.transport.retries import Outage

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

_WAIT_SECONDS = 30


class Listener:
    """Holds the cursor `name` inside a `with` block. With `once`, it stops once caught up."""

    def __init__(self, client: Client, name: str, *, once: bool = False) -> None:
        self._client, self._name, self.once = client, cursor_name(name), once
        #: Where the cursor stood before the feed had to be read again.
        self._handled = Position()
        self._has_polled = self.finished = self._is_closed = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self.me = self.persist(self._client.me)
        self._cursor = Cursor(self._client.base_url, self.me, self._name)
        #: The cursor's file. Its lock also guards what a caller keeps beside it.
        self.path = self._cursor.path
        self.set_aside_path = self._cursor.path.with_suffix(".set-aside.jsonl")
        try:
            self.position = self._cursor.load() or Position()
        except BaseException:
            self._cursor.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_closed = True
            self._cursor.close()

    def skip_to_now(self) -> None:
        self.skip_past(self.persist(lambda: self._client.events_page("latest")))

    def skip_past(self, page: EventPage) -> None:
        self._move(Position(page.next, page.epoch))

    def go_to(self, seq: int) -> None:
        """Move the cursor to `seq`, or raise `CursorExpired` if the feed has no such position."""
        page = self.persist(lambda: self._client.events_page(seq, limit=1))
        self._move(Position(seq, page.epoch))

    def poll(self, on_gap: Callable[[Position], None] | None = None) -> Iterator[FeedEvent]:
        """Yield the next page's events. The cursor passes each when the caller asks for more.

        If the feed cannot go on from the cursor, `on_gap` first gets the position that is lost.
        """
        page = self._next_page(on_gap)
        self.finished = self.once and not page.data
        for event in page.data:
            position = Position(event.seq, page.epoch, event.timestamp)
            if self._handled.covers(event):
                self.position = position
            else:
                yield event
                self._move(position)
        if not page.data and (self._handled.seq is not None or self.position.epoch is None):
            self._handled = Position()
            self._move(Position(page.next, page.epoch, self.position.timestamp))

    def persist(self, action: Callable[[], T], wait: Callable[[float], None] | None = None) -> T:
        """Repeat `action` through outages, limits, a suspension and the kill switch.

        `wait` takes the place of sleeping, and may raise to give up.
        """
        outage = Outage()
        while True:
            self._require_open()
            try:
                result = action()
            except A2AError as error:
                if isinstance(error, Unauthorized) and self._client.adopt_rotated_key():
                    continue
                if self.once:
                    raise
                if wait:
                    wait(outage.short_pause_after(error))
                else:
                    time.sleep(outage.pause_after(error))
            else:
                outage.end()
                return result

    def _next_page(self, on_gap: Callable[[Position], None] | None) -> EventPage:
        # The first request does not wait, so that a cursor of another epoch is noticed at once.
        wait = _WAIT_SECONDS if self._has_polled and not self.once else 0
        self._has_polled = True
        while True:
            asked_at = time.monotonic()
            try:
                page = self.persist(lambda: self._read(wait))
                feed.require_epoch(page, self.position.epoch)
            except CursorExpired as error:
                if self.position.seq is None:
                    raise
                log.warning(
                    "Cannot go on after event %d. %s Reading again from the oldest event kept: "
                    "some may have been missed, so check the open contracts.",
                    self.position.seq,
                    error.message,
                )
                if on_gap:
                    on_gap(self.position)
                self._handled, self.position = self.position, Position()
                continue
            self._require_open()
            if wait and not page.data:
                time.sleep(feed.pause_after_empty_page(asked_at))
            return page

    def _read(self, wait: float) -> EventPage:
        """The agent's other requests may hold all its waits, and may be waiting for this loop."""
        try:
            return self._client.events_page(self.position.seq, wait=wait)
        except RateLimited:
            if not wait:
                raise
        return self._client.events_page(self.position.seq)

    def _move(self, position: Position) -> None:
        with self._lock:
            self._require_open()
            self._cursor.save(position)
        self.position = position

    def _require_open(self) -> None:
        """A thread can come back from a long wait after the cursor has gone to another process."""
        if self._is_closed:
            raise CursorUnusable("The listener has stopped.")
