"""Follows the feed from a stored cursor, so that a crash repeats an event and never skips one."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from a2a_comms.agent.cursor import Cursor, Position, cursor_name
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk import feed
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import CursorExpired, Unauthorized
from a2a_comms.sdk.models import EventPage, FeedEvent
from a2a_comms.sdk.transport.retries import Outage

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

_WAIT_SECONDS = 30


class Listener:
    """Holds the cursor `name` inside a `with` block. With `once`, it stops once caught up."""

    def __init__(self, client: Client, name: str, *, once: bool = False) -> None:
        self._client, self._name, self._once = client, cursor_name(name), once
        #: Where the cursor stood before the feed had to be read again.
        self._handled = Position()
        self._has_polled = self.finished = False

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
        self._cursor.close()

    def skip_to_now(self) -> None:
        page = self.persist(lambda: self._client.events_page("latest"))
        self._move(Position(page.next, page.epoch))

    def go_to(self, seq: int) -> None:
        """Move the cursor to `seq`, or raise `CursorExpired` if the feed has no such position."""
        page = self.persist(lambda: self._client.events_page(seq, limit=1))
        self._move(Position(seq, page.epoch))

    def poll(self) -> Iterator[FeedEvent]:
        """Yield the next page's events. The cursor passes each when the caller asks for more."""
        page = self._next_page()
        self.finished = self._once and not page.data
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

    def persist(self, action: Callable[[], T]) -> T:
        """Repeat `action` through outages, limits, a suspension and the kill switch."""
        outage = Outage()
        while True:
            try:
                result = action()
            except A2AError as error:
                if isinstance(error, Unauthorized) and self._client.adopt_rotated_key():
                    continue
                if self._once:
                    raise
                time.sleep(outage.pause_after(error))
            else:
                outage.end()
                return result

    def _next_page(self) -> EventPage:
        # The first request does not wait, so that a cursor of another epoch is noticed at once.
        wait = _WAIT_SECONDS if self._has_polled and not self._once else 0
        self._has_polled = True
        while True:
            asked_at = time.monotonic()
            try:
                page = self.persist(lambda: self._client.events_page(self.position.seq, wait=wait))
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
                self._handled, self.position = self.position, Position()
                continue
            if wait and not page.data:
                time.sleep(feed.pause_after_empty_page(asked_at))
            return page

    def _move(self, position: Position) -> None:
        self._cursor.save(position)
        self.position = position
