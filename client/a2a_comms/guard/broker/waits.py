"""Keeps track of a run's calls that take long, and of the time that it has waited in them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition


class Waits:
    """Threads share it. Each wait ends once `is_over` is set."""

    def __init__(self) -> None:
        self._changed = Condition()
        self.is_over = False
        self._calls = self._waits = 0
        self._since = self._seconds = 0.0

    def seconds(self) -> float:
        """Return for how long at least one wait was open."""
        with self._changed:
            return self._seconds + (time.monotonic() - self._since if self._waits else 0)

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

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        with self._changed:
            self._seconds, self._since = self.seconds(), time.monotonic()
            self._waits += 1
        try:
            yield
        finally:
            with self._changed:
                self._seconds, self._since = self.seconds(), time.monotonic()
                self._waits -= 1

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
