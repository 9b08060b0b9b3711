"""Noticing that the data folder's disk is nearly full, before PostgreSQL fails to write."""

import shutil

from django.conf import settings

MEGABYTE = 1_000_000


def free_megabytes_if_low() -> int | None:
    """Return the free space if it is low. A node without a data folder returns None."""
    try:
        free = shutil.disk_usage(settings.A2A_DATA_FOLDER.path).free // MEGABYTE
    except OSError:
        return None
    return free if free < settings.A2A_LOW_DISK_MEGABYTES else None


def describe(free_megabytes: int) -> str:
    return f"Only {free_megabytes:,} MB are free on the disk of {settings.A2A_DATA_FOLDER.path}."
