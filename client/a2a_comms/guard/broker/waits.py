"""Keeps track of a run's calls that take long, and of the time that it has waited in them."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Condition


class Waits:
    """Threads share it. Each wait ends once `is_over` is set."""

    def __init__(self) -> None:
        self._changed = Condition()
        self.is_over = False
        self._calls = self._waits = self._working = 0
        self._since = self._seconds = 0.0

    def seconds(self) -> float:
        """Return for how long a wait was open, while no service was working for the run."""
        with self._changed:
            is_idle = self._waits and not self._working
            return self._seconds + (time.monotonic() - self._since if is_idle else 0)

    @contextmanager
    def call(self) -> Iterator[None]:
        """Mark a call that has something to finish when the run ends, such as its log row."""
        with self._changed:
            self._calls += 1
        try:
            yield
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def uncounted(self) -> AbstractContextManager[None]:
        return self._marked(waits=1)

    def working(self) -> AbstractContextManager[None]:
        """Mark time that counts even beside a wait, or one open question would lift the limit."""
        return self._marked(working=1)

    @contextmanager
    def _marked(self, waits: int = 0, working: int = 0) -> Iterator[None]:
        self._add(waits, working)
        try:
            yield
        finally:
            self._add(-waits, -working)

    def _add(self, waits: int, working: int) -> None:
        with self._changed:
            self._seconds, self._since = self.seconds(), time.monotonic()
            self._waits, self._working = self._waits + waits, self._working + working

    def sleep(self, seconds: float) -> bool:
        """Return whether the run goes on after this time, or False as soon as it is over."""
        with self._changed:
            return not self._changed.wait_for(lambda: self.is_over, seconds)

    def end(self) -> None:
        with self._changed:
            self.is_over = True
            self._changed.notify_all()

    def join(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._calls, seconds)
