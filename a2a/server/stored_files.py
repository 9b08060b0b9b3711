"""Compares the store of files with the database's list of them, also while the platform runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db.models import Q, QuerySet

from a2a.server import errors
from contracts.files import storage
from contracts.files.stores import Store
from contracts.models import File
from core.scopes import system_scope

ROWS_AT_ONCE = 1_000
NAME = re.compile("[0-9a-f]{32}")  # Whatever has another name in the store is left alone.
STORED = Q(state=File.State.STORED)
# These files may have bytes, which messages need or the sweep is yet to delete.
_ACCOUNTED_FOR = STORED | Q(kept_until__isnull=False)


def place() -> str:
    """Name the store without its keys."""
    if bucket := settings.A2A_FILES_BUCKET:
        return f"the bucket {bucket['bucket_name']} at {bucket['endpoint_url']}"
    return str(settings.A2A_FILES_FOLDER)


@contextmanager
def using() -> Iterator[Store]:
    """Give the store. Unlike an agent, an operator is told the cause of its faults."""
    store = storage.store()
    try:
        yield store
    except store.faults as error:
        raise errors.StoreFailed(f"Cannot use {place()}: {errors.cause(error)}.") from None


def in_pages(files: QuerySet[File]) -> Iterator[File]:
    """Yield these rows, with memory that does not grow with their number."""
    rest = files = files.only("id", "sha256", "size").order_by("id")
    while page := list(rest[:ROWS_AT_ONCE]):
        yield from page
        rest = files.filter(id__gt=page[-1].id)


def is_intact(name: str, sha256: str) -> bool:
    with using() as store:
        return store.is_intact(name, sha256)


def missing() -> list[File]:
    """Return the files whose bytes should be in the store, and are not or have another size."""
    stored, sizes = File.objects.filter(STORED), _listed()
    with system_scope():
        suspects = [file for file in in_pages(stored) if sizes.get(file.storage_name) != file.size]
    if not suspects:
        return []
    # A file may have been stored since the listing, or removed since its row was read.
    sizes = _listed()
    with system_scope():
        still = {file.id for file in in_pages(stored)}
    return [f for f in suspects if f.id in still and sizes.get(f.storage_name) != f.size]


def strays(keeping: Q = _ACCOUNTED_FOR) -> list[str]:
    """Return the names in the store that the database does not account for."""
    # A row is made before its bytes and outlasts them, so it is read between two listings.
    names = set(_listed())
    with system_scope():
        names.difference_update(f.storage_name for f in in_pages(File.objects.filter(keeping)))
    return sorted(names.intersection(_listed())) if names else []


def delete(names: list[str]) -> None:
    with using() as store:
        for name in names:
            store.delete(name)


def _listed() -> dict[str, int]:
    with using() as store, suppress(FileNotFoundError):  # The first upload makes the folder.
        return {name: size for name, size in store.sizes().items() if NAME.fullmatch(name)}
    return {}
