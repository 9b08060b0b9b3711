"""Tells waiting handlers of the feed's events, so that none needs a waiting request of its own."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Condition


class Watch:
    """The tasks or approvals that one wait is about."""

    def __init__(self, changed: Condition, ids: Iterable[str], is_over: Callable[[], bool]) -> None:
        self._changed, self._is_over = changed, is_over
        self.ids = frozenset(ids)
        self.found: set[str] = set()

    def wait(self, seconds: float) -> set[str]:
        """Return the ids that have had news since the last call, or none once the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self.found or self._is_over(), seconds)
            found, self.found = self.found, set()
            return set(self.ids) if self._is_over() else found


class News:
    def __init__(self, changed: Condition) -> None:
        self._changed = changed
        self._watches: set[Watch] = set()

    @contextmanager
    def watching(self, ids: Iterable[str], is_over: Callable[[], bool]) -> Iterator[Watch]:
        """Once `is_over`, a wait returns at once, as if everything had news."""
        watch = Watch(self._changed, ids, is_over)
        with self._changed:
            self._watches.add(watch)
        try:
            yield watch
        finally:
            with self._changed:
                self._watches.remove(watch)

    def tell(self, id: str | None) -> None:
        """Pass on that a task or an approval has changed. None means that any may have."""
        with self._changed:
            for watch in self._watches:
                if found := watch.ids if id is None else watch.ids & {id}:
                    watch.found |= found
                    self._changed.notify_all()
