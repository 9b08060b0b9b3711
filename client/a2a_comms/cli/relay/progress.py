"""Remembers, across restarts, how far each delivery has come with each output."""

import sqlite3
import time
from pathlib import Path

_KEEP_SECONDS = 30 * 24 * 3600
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS progress (
        delivery TEXT, output TEXT, done INTEGER, failures INTEGER, at REAL,
        PRIMARY KEY (delivery, output)
    );
    CREATE INDEX IF NOT EXISTS progress_by_age ON progress (at);
"""


class DeliveryProgress:
    """The progress of deliveries, in SQLite. Only one thread may use it at a time."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def get(self, delivery: str, output: str) -> tuple[bool, int]:
        """Return whether the output is done with the delivery, and how often it has failed."""
        query = "SELECT done, failures FROM progress WHERE delivery = ? AND output = ?"
        done, failures = self._database.execute(query, (delivery, output)).fetchone() or (0, 0)
        return bool(done), failures

    def record(self, delivery: str, output: str, *, done: bool, failures: int = 0) -> None:
        now = time.time()
        with self._database as transaction:
            transaction.execute("DELETE FROM progress WHERE at < ?", (now - _KEEP_SECONDS,))
            transaction.execute(
                "REPLACE INTO progress VALUES (?, ?, ?, ?, ?)",
                (delivery, output, done, failures, now),
            )

    def close(self) -> None:
        self._database.close()
