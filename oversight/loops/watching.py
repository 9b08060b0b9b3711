"""The thread in each worker that looks for loops, and keeps cancelled ones from going on."""

import time

from django.conf import settings

from core import background
from oversight.loops import decisions, scanning

CHECK_SECONDS = 1
MAX_SCAN_SHARE = 0.05  # Looking for loops takes at most this share of the thread's time.


class LoopWatcher(background.Repeater):
    def __init__(self) -> None:
        super().__init__("Looking for loops", self._check, CHECK_SECONDS)
        self._scan_at = 0.0

    def _check(self) -> None:
        decisions.keep_cancelling()
        if (started := time.monotonic()) >= self._scan_at:
            self._scan_at = started + settings.A2A_LOOP_SCAN_SECONDS
            scanning.scan()
            taken = time.monotonic() - started
            self._scan_at = max(self._scan_at, started + taken / MAX_SCAN_SHARE)
