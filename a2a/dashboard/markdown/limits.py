"""The limit on the work that one text may cause."""

import time

# The base covers a pause for garbage collection, and a lexer that is compiled on first use.
BASE_SECONDS = 0.25
SECONDS_PER_CHARACTER = 10e-6


class Unformattable(Exception):
    """The text cannot be formatted within the limits, or not without hiding some of it."""


class TimeLimit:
    """Processor time in proportion to a text's length. Waiting for a busy machine is free."""

    def __init__(self, characters: int) -> None:
        seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * characters
        self._end = time.thread_time() + seconds
        self._next_look = time.monotonic() + seconds

    def check(self) -> None:
        # The thread's clock is slow to read, and it never runs faster than the wall clock.
        if time.monotonic() < self._next_look:
            return
        if (left := self._end - time.thread_time()) <= 0:
            raise Unformattable
        self._next_look = time.monotonic() + left
