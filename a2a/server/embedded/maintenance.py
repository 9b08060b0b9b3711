"""What the launcher looks after while the platform runs: the logs and the disk."""

import time

from django.conf import settings

from a2a.server.embedded import log_rotation
from a2a.server.embedded.children import tell
from oversight import disk

WARN_AGAIN_SECONDS = 3600


class Upkeep:
    def __init__(self) -> None:
        self._warn_at = 0.0

    def __call__(self) -> None:
        log_rotation.rotate(
            settings.A2A_DATA_FOLDER.logs, settings.A2A_LOG_MEGABYTES * disk.MEGABYTE
        )
        free = disk.free_megabytes_if_low()
        if free is not None and time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + WARN_AGAIN_SECONDS
            tell(f"Warning: {disk.describe(free)} Once it is full, writes are refused.")
