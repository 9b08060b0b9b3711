"""Rotating the children's logs."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

OLDER_KEPT = 3


def rotate(folder: Path, largest_bytes: int) -> None:
    for log in folder.glob("*.log"):
        with suppress(OSError):  # as on a full disk; the next round tries again
            if log.stat().st_size >= largest_bytes:
                _set_aside(log)


def _set_aside(log: Path) -> None:
    """Copied and emptied, not renamed: its process keeps it open, and appends."""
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
