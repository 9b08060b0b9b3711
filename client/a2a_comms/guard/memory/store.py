"""The private and the shared store. Every change is logged in the transaction that makes it."""

import json
import os
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from a2a_comms.guard.errors import only_match
from a2a_comms.guard.memory.entries import Fields
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.log import Log, timestamp

PRIVATE, SHARED = "private", "shared"
_PAGE = 100


class Trust(StrEnum):
    TRUSTED = "trusted"
    UNTRUSTED = "untrusted"
    #: The entry is untrusted, and its session may have read private data.
    SENSITIVE = "sensitive"
    QUARANTINED = "quarantined"


class Entry(NamedTuple):
    id: str
    store: str
    fields: Fields
    #: "operator", "peer" or "compaction".
    source: str
    trust: str
    peers: list[str]
    correlation_id: str
    created_at: str
    promoted_at: str | None = None
    promoted_by: str | None = None
    #: The ids of the entries that were merged into it.
    inputs: list[str] = []

    def shown(self) -> dict[str, Any]:
        provenance = self._asdict()
        outer = {"memory_id": provenance.pop("id"), "store": provenance.pop("store")}
        weight = 0.5 if self.inputs else 1
        return {**provenance.pop("fields"), **outer, "weight": weight, "provenance": provenance}


_JSON = ("fields", "peers", "inputs")


def new_id() -> str:
    return os.urandom(6).hex()


class Store:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log

    def add(self, entry: Entry, session: str = "") -> None:
        values = [json.dumps(v) if k in _JSON else v for k, v in entry._asdict().items()]
        body = entry.shown()
        if entry.store == PRIVATE:  # the log is less protected than this store, so it gets no text
            body = {name: body[name] for name in ("type", "memory_id", "store", "provenance")}
        with self._database.transaction():
            self._log.append("memory.added", body, session, entry.correlation_id, redact=False)
            self._database.rows("INSERT INTO memory VALUES (?,?,?,?,?,?,?,?,?,?,?)", *values)

    def get(self, id: str) -> Entry:
        """Return the one entry whose id starts with `id`."""
        start = id.strip().lower()
        found = list(self._where("id >= ? AND id < ?", start, f"{start}g")) if start else []
        return only_match(found, "entry", id, "`a2a guard memory list` shows them.")

    def all(self) -> Iterator[Entry]:
        """Yield every entry, newest first, as all queries here do."""
        return self._where("TRUE")

    def unquarantined(self) -> Iterator[Entry]:
        return self._where("trust != 'quarantined'")

    def shared_with(self, peers: list[str], *, is_supervised: bool) -> Iterator[Entry]:
        condition = """store = 'shared' AND (
            trust = 'trusted' OR peers = ? AND (trust = 'untrusted' OR trust = 'sensitive' AND ?)
        )"""
        return self._where(condition, json.dumps(peers), is_supervised)

    def promote(self, entry: Entry, by: str) -> Entry:
        promoted = entry._replace(trust=Trust.TRUSTED, promoted_at=timestamp(), promoted_by=by)
        return self._set_trust("memory.promoted", promoted, by)

    def quarantine(self, entries: Iterable[Entry], by: str) -> list[Entry]:
        held = (
            each._replace(trust=Trust.QUARANTINED, promoted_at=None, promoted_by=None)
            for each in entries
        )
        with self._database.transaction(durable=True):
            return [self._set_trust("memory.quarantined", each, by) for each in held]

    def record_listing(self, count: int, by: str) -> None:
        self._log.append("memory.listed", {"count": count, "by": by}, redact=False)

    def forget(self, entry: Entry, by: str) -> Entry:
        with self._database.transaction():
            self._record("memory.forgotten", entry, by)
            self._database.rows("DELETE FROM memory WHERE id = ?", entry.id)
        return entry

    def _set_trust(self, kind: str, entry: Entry, by: str) -> Entry:
        with self._database.transaction():
            self._record(kind, entry, by)
            self._database.rows(
                "UPDATE memory SET trust = ?, promoted_at = ?, promoted_by = ? WHERE id = ?",
                *(entry.trust, entry.promoted_at, entry.promoted_by, entry.id),
            )
        return entry

    def _record(self, kind: str, entry: Entry, by: str) -> None:
        body = {"memory_id": entry.id, "by": by}
        self._log.append(kind, body, "", entry.correlation_id, redact=False)

    def _where(self, condition: str, *values: object) -> Iterator[Entry]:
        statement = (
            f"SELECT rowid, * FROM memory WHERE (created_at, rowid) < (?, ?) AND {condition} "  # noqa: S608
            f"ORDER BY created_at DESC, rowid DESC LIMIT {_PAGE}"
        )
        before = ("9", 0)
        while page := self._database.rows(statement, *before, *values):
            for row in page:
                yield Entry(*(json.loads(row[k]) if k in _JSON else row[k] for k in Entry._fields))
            before = (page[-1]["created_at"], page[-1]["rowid"])
