"""Uploading a file. Its row comes before its bytes, so the sweep can find what a crash leaves."""

from contextlib import closing, suppress
from datetime import datetime, timedelta
from hashlib import sha256
from typing import IO

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone

from a2a_comms.protocol import large_files
from access import storage_limit
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts.files import limits, removal, storage
from contracts.files.attachments import parse_digest
from contracts.files.stores import Store
from contracts.models import File
from core import background
from core.actors import Actor
from core.refusals import Code, Refusal

State = File.State


class Upload:
    """Call `write` for each piece, then `keep` and `commit`, and in any case `close`."""

    def __init__(self, actor: Actor, file: File, earlier: File | None) -> None:
        self.actor, self.file = actor, file
        self._earlier = earlier
        self._damaged: File | None = None
        self._hash, self._received = sha256(), 0
        self._draft: IO[bytes] | None = None
        self._is_kept = False

    def write(self, piece: bytes) -> None:
        self._hash.update(piece)
        self._received += len(piece)
        with storage.using() as store:
            _require_disk(store, len(piece))  # Other uploads may have taken the space meanwhile.
            large_files.append(self._opened(), piece)

    def keep(self) -> None:
        """Check the bytes and make them durable. This is the slow step, and needs no database."""
        file, found = self.file, self._hash.hexdigest()
        if self._received != file.size:
            message = f"The body ended after {self._received} of its {file.size} bytes."
            raise Refusal(Code.INVALID_BODY, message)
        if found != file.sha256:
            message = f"The body's SHA-256 is {found}, and the path says {file.sha256}."
            raise Refusal(Code.DIGEST_MISMATCH, message)
        with storage.using() as store:
            store.keep(file.storage_name, self._opened())
            if self._earlier and not _is_sound(store, self._earlier):
                self._damaged = self._earlier

    def commit(self) -> None:
        """Let the agent attach the file, after `keep`.

        The write gate is passed again, since the upload may have taken long.
        """
        file, until = self.file, _end_of_keeping()
        with writing_as(self.actor):
            # If the agent has these bytes already, `close` drops the new copy.
            copies = File.objects.filter(agent_id=file.agent_id, sha256=file.sha256)
            stored = copies.filter(state=State.STORED)
            stored = stored.exclude(id=self._damaged.id) if self._damaged else stored
            is_new = not stored.update(kept_until=until)
            arriving = copies.filter(id=file.id, state=State.RECEIVING)
            if is_new and not arriving.update(state=State.STORED, kept_until=until):
                raise _too_slow()
            if self._damaged:
                removal.replace(self._damaged, stored.latest("created_at"))
            # The entry has no digest, since the trail outlasts a redaction.
            trail.record(self.actor, Action.FILE_UPLOADED, size=file.size)
        self._is_kept = is_new

    def close(self) -> None:
        """Remove all traces of an upload that was not committed. If that fails, the sweep does."""
        if self._draft:
            background.run("Closing an upload", self._draft.close)
        if not self._is_kept:
            background.run("Removing an upload", lambda: removal.abandon(self.file))

    def _opened(self) -> IO[bytes]:
        self._draft = self._draft or storage.store().open_draft(self.file.storage_name)
        return self._draft


def begin(actor: Actor, digest: str, size: int) -> Upload:
    """Judge an upload before any of its bytes is read, and count it against the agent's quota."""
    if (wanted := parse_digest(digest)) is None:
        message = "The path must end with the file's SHA-256, as 64 hex digits."
        raise Refusal(Code.VALIDATION_ERROR, message)
    with storage.using() as store:
        limits.require_size(size)
        _require_disk(store, size)
    now = timezone.now()
    with writing_as(actor):
        own = File.objects.filter(agent_id=actor.own_id)
        earlier = own.filter(sha256=wanted, state=State.STORED).order_by("created_at").last()
        # A repeat is not kept, so it needs no room beyond that of the earlier copy.
        counted = own.filter(created_at__gt=now - timedelta(days=limits.QUOTA_DAYS))
        counted = counted.exclude(id=earlier.id) if earlier else counted
        limits.require_quota(counted.aggregate(sum=Sum("size", default=0))["sum"], size)
        file = File.objects.create(
            agent_id=actor.own_id,
            sha256=wanted,
            size=size,
            created_at=now,
            kept_until=_end_of_keeping(),
        )
    return Upload(actor, file, earlier)


def put(actor: Actor, data: bytes) -> File:
    """Upload bytes that arrived inside another request, and return their digest and size."""
    with writing_as(actor):
        storage_limit.charge(actor, storage_limit.ROW_BYTES)
        upload = begin(actor, sha256(data).hexdigest(), len(data))
    with closing(upload):
        upload.write(data)
        upload.keep()
        upload.commit()
    return upload.file


def _is_sound(store: Store, file: File) -> bool:
    """A copy that cannot be read counts as damaged, since replacing a good one loses nothing."""
    with suppress(*store.faults):
        return store.is_intact(file.storage_name, file.sha256)
    return False


def _require_disk(store: Store, size: int) -> None:
    if store.free_bytes() - size < settings.A2A_LOW_DISK_MEGABYTES * 1_000_000:
        raise storage.low_disk()


def _too_slow() -> Refusal:
    message = f"The upload took more than {settings.A2A_UNUSED_FILE_SECONDS} seconds."
    return Refusal(Code.BODY_TOO_SLOW, message)


def _end_of_keeping() -> datetime:
    return timezone.now() + timedelta(seconds=settings.A2A_UNUSED_FILE_SECONDS)
