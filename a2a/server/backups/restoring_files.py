"""Puts a backup's files into the store, in step with the restore's transaction.

Files are added before the commit and deleted after it, so no crash leaves a message without one.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings

from a2a.server import errors, stored_files
from a2a.server.backups.reader import Backup
from a2a_comms.terminal import wording
from contracts.files import storage
from core.refusals import SetupError


def require_store(backup: Backup) -> None:
    if backup.file_count and not storage.exists():
        raise SetupError(
            "This backup holds files, and there is no store for them, so nothing was changed. Set "
            "A2A_FILES_URL to the nodes' store. For `up`, that is file:///DATA_FOLDER/files."
        )


def outdated(*, replace: bool) -> list[str]:
    """Return the files in a folder that the restored database does not name.

    A bucket is left alone, since no backup could bring its objects back.
    """
    names = stored_files.strays(stored_files.STORED) if settings.A2A_FILES_FOLDER else []
    if names and not replace:
        raise SetupError(
            f"{stored_files.place()} has {wording.count(len(names), 'file')} that the backup does "
            "not name, so nothing was changed. Use an empty folder, or add --replace to "
            "delete them."
        )
    return names


@contextmanager
def added(backup: Backup) -> Iterator[None]:
    """Add the backup's files to the store, and take the new ones out again if the block fails."""
    new: list[str] = []
    try:
        for header, pieces in backup.files():
            if stored_files.is_intact(header.name, header.sha256):
                continue
            with stored_files.using() as store:
                new.append(header.name)
                store.delete(header.name)
                with store.open_draft(header.name) as draft:
                    draft.writelines(pieces)
                    store.keep(header.name, draft)
        yield
    except BaseException:
        if new:
            with suppress(errors.StoreFailed):
                stored_files.delete(new)
        raise
