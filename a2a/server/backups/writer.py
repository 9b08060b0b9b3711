"""Writes a backup from one snapshot, while the platform runs."""

import gzip
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from django.db import connections, transaction
from django.utils import timezone
from psycopg import sql

from a2a.server.backups import catalog
from a2a.server.backups.file_format import END_OF_TABLE, Manifest, Writer
from a2a.server.data_folder import move_into_place
from core import encryption
from core.refusals import SetupError
from core.schema import inspection, owner, rules
from core.times import stored_time


def write_backup(path: Path, passphrase: str) -> int:
    """Write a backup and return its number of rows. The file appears whole or not at all."""
    with _atomic_file(path) as file:
        envelope = Writer(file, passphrase)
        with io.BufferedWriter(gzip.GzipFile("", "wb", 1, envelope), 65_536) as contents:
            rows = _write_snapshot(contents)
        envelope.finish()
    return rows


def _write_snapshot(contents: BinaryIO) -> int:
    connection, rows = connections[rules.OWNER], 0
    with closing(connection), connection.wrap_database_errors:
        database = owner.session()
        # The lock is taken before the snapshot, which could otherwise show half a migration.
        database.execute("SELECT pg_advisory_lock_shared(%s, %s)", rules.MIGRATION_LOCK)
        with transaction.atomic(using=rules.OWNER):
            database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # The backup could not be restored without the key that its secrets are encrypted with.
            for (fingerprint,) in database.execute("SELECT fingerprint FROM access_encryptionkey"):
                encryption.require_key(fingerprint)
            taken_at, tables = timezone.now(), catalog.tables(database)
            counters = {name: catalog.sequences(database, name, tables[name]) for name in tables}
            manifest = Manifest(
                taken_at=stored_time(taken_at),
                release=version("a2a-comms"),
                encryption_keys=settings.A2A_ENCRYPTION_KEYS,
                migrations=sorted(inspection.applied_migrations(rules.OWNER)),
                tables=tables,
                sequences={name: found for name, found in counters.items() if found},
            )
            contents.write(manifest.line())
            for name, columns in tables.items():
                statement = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT").format(
                    catalog.identifiers(columns), sql.Identifier(name)
                )
                with database.cursor().copy(statement) as copy:
                    for row in copy:
                        contents.write(row)
                        rows += 1
                contents.write(END_OF_TABLE)
    return rows


@contextmanager
def _atomic_file(path: Path) -> Iterator[BinaryIO]:
    draft = None
    try:
        descriptor, draft = tempfile.mkstemp(".partial", f"{path.name[:50]}.", path.parent)
        with os.fdopen(descriptor, "wb") as file:
            yield file
            move_into_place(file, Path(draft), path)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if draft:
            Path(draft).unlink(missing_ok=True)
