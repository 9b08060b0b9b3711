"""Rotates the logs of the launcher's child processes."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

OLDER_KEPT = 3


def rotate(folder: Path, largest_bytes: int) -> None:
    for log in folder.glob("*.log"):
        with suppress(OSError):  # If the disk is full, the next call tries again.
            if log.stat().st_size >= largest_bytes:
                _copy_and_truncate(log)


def _copy_and_truncate(log: Path) -> None:
    """Copy the log and empty it. Renaming would not work, because its process keeps it open."""
    draft, *older = (log.with_suffix(f".log.{age}") for age in range(OLDER_KEPT + 1))
    try:
        shutil.copyfile(log, draft)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    os.truncate(log, 0)
    for younger, target in reversed(list(zip([draft, *older], older, strict=False))):
        with suppress(FileNotFoundError):
            younger.replace(target)
