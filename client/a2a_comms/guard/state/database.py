"""The guard's SQLite file, which all threads and processes share."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from a2a_comms.guard.errors import GuardError

_SCHEMA = Path(__file__).with_name("schema.sql")


class Database:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "guard.db"
        self._lock = threading.RLock()
        with self._as_guard_error():
            folder.mkdir(mode=0o700, exist_ok=True)
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = sqlite3.connect(
                self.path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            self._connection.executescript(_SCHEMA.read_text())

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def rows(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._as_guard_error():
            return self._connection.execute(statement, values).fetchall()

    def row(self, statement: str, *values: object) -> Any:
        """Return the first row, or None."""
        return next(iter(self.rows(statement, *values)), None)

    def update(self, table: str, id: str, fields: Mapping[str, object]) -> None:
        """Set columns of one row. The table's and the columns' names must be the guard's own."""
        columns = ", ".join(f"{name} = ?" for name in fields)
        self.rows(f"UPDATE {table} SET {columns} WHERE id = ?", *fields.values(), id)  # noqa: S608

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Open or join a transaction. It survives a crash, and if `durable` also a power cut."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
                self.rows("COMMIT")
            finally:
                self._connection.rollback()

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds the pages as they were before an erasure."""
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _as_guard_error(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise GuardError(f"Cannot use {self.path}: {error}.") from None
