"""Checks of the store that holds agents' files."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from uuid import uuid4

from django.conf import settings

from a2a.server import errors, stored_files
from a2a.server.doctor.findings import CheckFailed, CheckWarning
from a2a_comms.terminal import wording
from contracts.files import storage
from contracts.models import Attachment, File
from core.scopes import system_scope
from oversight import disk

SHOWN = 5


def store() -> str:
    if not storage.exists():
        with system_scope():
            kind = (
                CheckFailed if File.objects.filter(stored_files.STORED).exists() else CheckWarning
            )
        raise kind("There is none, so files are refused.", "Set A2A_FILES_URL, as on every node.")
    # No file has such a name, so the probe is never taken for one.
    name, probe = f"doctor-{uuid4()}", b"This was written by `a2a-server doctor`."
    with _mendable(), stored_files.using() as files:
        with files.open_draft(name) as draft:
            try:
                draft.write(probe)
                files.keep(name, draft)
                is_intact = stored_files.is_intact(name, sha256(probe).hexdigest())
            finally:
                files.delete(name)
        free = files.free_bytes() // disk.MEGABYTE
    where = stored_files.place()
    if not is_intact:
        raise CheckFailed(f"A file that was written to {where} is not there.", "Use another store.")
    if settings.A2A_FILES_FOLDER and free < settings.A2A_LOW_DISK_MEGABYTES:
        detail = f"Only {free:,} MB are free for {where}, so uploads are refused."
        raise CheckWarning(detail, "Free some space, or lower A2A_LOW_DISK_MEGABYTES.")
    return f"A file can be written to {where}, read and deleted."


def contents() -> str:
    if not storage.exists():
        return "There are none."
    with _mendable():
        missing, strays = stored_files.missing(), stored_files.strays()
    if missing:
        with system_scope():
            naming = Attachment.objects.filter(file__in=missing[:SHOWN]).exclude(message_id=None)
            messages = [str(id) for id in naming.values_list("message_id", flat=True)[:SHOWN]]
        names = ", ".join(file.storage_name for file in missing[:SHOWN])
        fix = "Check that A2A_FILES_URL is as on the nodes, or copy the files back into the store."
        if messages:
            fix += (
                " If they are lost, have their senders send them again, or redact their messages, "
                f"such as {', '.join(messages)}."
            )
        number = wording.count(len(missing), "file")
        raise CheckFailed(f"The store lacks a whole copy of {number}, such as {names}.", fix)
    if strays:
        raise CheckWarning(
            f"The store has {wording.count(len(strays), 'file')} that the database does not know.",
            "Unless another instance uses the same store, run: a2a-server file prune",
        )
    return "The store has every file, and no others."


@contextmanager
def _mendable() -> Iterator[None]:
    try:
        yield
    except errors.StoreFailed as error:
        fix = "Check A2A_FILES_URL, and that its key may put, get, delete and list objects."
        if settings.A2A_FILES_FOLDER:
            fix = "Run this as the server's user, who must own that folder, and check its disk."
        raise CheckFailed(str(error), fix) from None
