"""Follows the feed from a stored cursor, so that a crash repeats an event and never skips one."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from a2a_comms import following, state
from a2a_comms.client import Client
from a2a_comms.errors import A2AError, CursorExpired, Unauthorized
from a2a_comms.event_models import EventPage, FeedEvent
from a2a_comms.outages import Outage
from a2a_comms.state import Cursor, Place

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

_WAIT_SECONDS = 30


class Listener:
    """Holds the cursor `name` inside a `with` block. With `once`, it waits for nothing."""

    def __init__(self, client: Client, name: str, *, once: bool = False) -> None:
        self._client, self._name, self._once = client, state.cursor_name(name), once
        #: Where the cursor stood before the feed had to be read again.
        self._handled = Place()
        self._has_looked = self.finished = False

    def __enter__(self) -> Self:
        self.me = self.persist(self._client.me)
        self._cursor = Cursor(self._client.base_url, self.me, self._name)
        #: The cursor's file. Its lock also guards what a caller keeps beside it.
        self.path = self._cursor.path
        self.set_aside_path = self._cursor.path.with_suffix(".set-aside.jsonl")
        try:
            self.place = self._cursor.load() or Place()
        except BaseException:
            self._cursor.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._cursor.close()

    def skip_to_now(self) -> None:
        page = self.persist(lambda: self._client.events_page("latest"))
        self._move(Place(page.next, page.epoch))

    def go_to(self, seq: int) -> None:
        """Raises `CursorExpired`, and leaves the cursor alone, if the feed has no such place."""
        page = self.persist(lambda: self._client.events_page(seq, limit=1))
        self._move(Place(seq, page.epoch))

    def poll(self) -> Iterator[FeedEvent]:
        """The next page. The cursor passes an event only when the loop comes back for more."""
        page = self._next_page()
        self.finished = self._once and not page.data
        for event in page.data:
            place = Place(event.seq, page.epoch, event.timestamp)
            if self._handled.covers(event):
                self.place = place
            else:
                yield event
                self._move(place)
        if not page.data and (self._handled.seq is not None or self.place.epoch is None):
            self._handled = Place()
            self._move(Place(page.next, page.epoch, self.place.timestamp))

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
        # The first look does not wait, so that a stored cursor of another epoch shows at once.
        wait = _WAIT_SECONDS if self._has_looked and not self._once else 0
        self._has_looked = True
        while True:
            asked_at = time.monotonic()
            try:
                page = self.persist(lambda: self._client.events_page(self.place.seq, wait=wait))
                following.require_epoch(page, self.place.epoch)
            except CursorExpired as error:
                if self.place.seq is None:
                    raise
                log.warning(
                    "Cannot go on after event %d. %s Reading again from the oldest event kept: "
                    "some may have been missed, so check the open contracts.",
                    self.place.seq,
                    error.message,
                )
                self._handled, self.place = self.place, Place()
                continue
            if wait and not page.data:
                time.sleep(following.rest_after_empty_page(asked_at))
            return page

    def _move(self, place: Place) -> None:
        self._cursor.save(place)
        self.place = place
