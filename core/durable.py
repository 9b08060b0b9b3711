"""Making changes to files survive a power cut."""

import os
from pathlib import Path


def sync_folder(folder: Path) -> None:
    """Make a new name or a rename in this folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
