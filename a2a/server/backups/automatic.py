"""The backup that is taken before the embedded database migrates."""

import secrets
import shutil
import sys
from pathlib import Path

from django.conf import settings

from a2a.server.backups import writer
from core.refusals import SetupError
from core.schema import inspection, rules

KEPT = 3
_PREFIX = "before-migration-"


def take_if_migrating() -> None:
    applied = inspection.applied_migrations(rules.OWNER)
    if not (settings.EMBEDDED_POSTGRESQL and applied and inspection.known_migrations() - applied):
        return
    folder = settings.A2A_DATA_FOLDER
    # The name counts the migrations, so a retry after a failure replaces its own backup, no other.
    path = folder.backups / f"{_PREFIX}{len(applied):04}.a2abackup"
    print(f"Backing the database up to {path}...", file=sys.stderr)
    folder.backups.mkdir(mode=0o700, exist_ok=True)
    for unfinished in folder.backups.glob(f"{_PREFIX}*.partial"):
        unfinished.unlink()
    if "backup_passphrase" not in folder.secrets():
        folder.keep_secrets(backup_passphrase=secrets.token_hex(32))
    try:
        passphrase = folder.secrets()["backup_passphrase"]
        written = writer.write_backup(path, passphrase, with_files=_has_room_for_files())
    except SetupError as error:
        raise SetupError(f"{error} The database is not migrated without a backup.") from None
    if written.files_left_out:
        why = "would take over half of the free disk" if settings.A2A_FILES_FOLDER else "are in S3"
        print(f"It leaves out the files, which {why}. No migration changes them.", file=sys.stderr)
    if written.lost_files:
        print(written.describe_loss(), file=sys.stderr)
    by_age = sorted(folder.backups.glob(f"{_PREFIX}*"), key=lambda each: each.stat().st_mtime)
    for old in by_age[:-KEPT]:
        old.unlink()


def _has_room_for_files() -> bool:
    """A store that is too large to copy must not keep an instance from being upgraded."""
    return writer.size_of_files() <= shutil.disk_usage(settings.A2A_DATA_FOLDER.backups).free // 2


def passphrase_of(path: Path) -> str | None:
    """Return the stored passphrase if `path` is one of the data folder's automatic backups."""
    folder = settings.A2A_DATA_FOLDER
    is_own = path.resolve().parent == folder.backups and path.name.startswith(_PREFIX)
    return folder.secrets().get("backup_passphrase") if is_own else None
