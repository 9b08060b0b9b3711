"""Single facts that must outlast a restart, such as whether the handlers are paused."""

import json
from typing import Any

from a2a_comms.guard.state.database import Database


class Marks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str, default: Any = None) -> Any:
        row = self._database.row("SELECT value FROM marks WHERE name = ?", name)
        return json.loads(row["value"]) if row else default

    def put(self, name: str, value: object) -> bool:
        """Store a JSON value, and return whether it differs from the one before."""
        statement = """INSERT INTO marks VALUES (?, ?) ON CONFLICT DO
            UPDATE SET value = excluded.value WHERE value != excluded.value RETURNING 1"""
        return bool(self._database.rows(statement, name, json.dumps(value)))
