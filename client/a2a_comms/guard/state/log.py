"""The guard's log. Each row holds the hash of the one before, so an edit shows.

A body can be erased and the oldest rows pruned, but only together with a later row that says so.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from a2a_comms import safe_text
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.state.database import Database

#: An erased row has this body. It keeps the digest of the old one, and so its place in the chain.
ERASED_BODY = {"erased": True}

_ERASED, _PRUNED = "log.erased", "log.pruned"
_TOMBSTONE = json.dumps(ERASED_BODY)
_PAGE = 500
_PRUNED_AT_ONCE = 5000
_BYTES_BESIDE_THE_BODY = 350


class Head(NamedTuple):
    seq: int = 0
    hash: str = "0" * 64

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


class BrokenLog(GuardError):
    code = "BROKEN_LOG"


class Log:
    def __init__(self, database: Database, redact: Callable[[Any], Any] = lambda body: body):
        self._database, self._redact = database, redact

    def append(
        self,
        kind: str,
        body: dict[str, Any],
        session: str = "",
        correlation_id: str = "",
        *,
        redact: bool = True,
    ) -> int:
        """Write a row before doing what it says, and return about how many bytes it takes.

        Turn `redact` off only for a body that is redacted already or holds just the guard's words.
        """
        text = safe_text.as_json(self._redact(body) if redact else body)
        with self._database.transaction():
            last = self.head()
            row = (last.seq + 1, timestamp(), kind, session, correlation_id)
            digest = _sha256(text)
            self._database.rows(
                "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(*row, text, digest, last.hash, _link(last.hash, *row, digest)),
            )
        return len(text.encode()) + _BYTES_BESIDE_THE_BODY

    def head(self) -> Head:
        row = self._database.row("SELECT seq, hash FROM log ORDER BY seq DESC LIMIT 1")
        return Head(*row or ())

    def entries(
        self, correlation: str | None = None, kind: str | None = None, since: datetime | None = None
    ) -> Iterator[dict[str, Any]]:
        """Return rows, oldest first. `correlation` may be a prefix, and `kind` a whole family."""
        rows = self._rows(
            "instr(correlation_id, ?) = 1 AND (kind = ? OR instr(kind, ?) = 1) AND at >= ?",
            correlation or "",
            kind,
            f"{kind}." if kind else "",
            timestamp(since) if since else "",
        )
        return map(_entry, rows)

    def of_correlation(self, id: str) -> list[dict[str, Any]]:
        """Return the rows that followed from one message. Unlike `entries`, this uses an index."""
        rows = self._database.rows("SELECT * FROM log WHERE correlation_id = ? ORDER BY seq", id)
        return list(map(_entry, rows))

    def correlations_of(self, message_id: str) -> set[str]:
        """Return the correlation ids of the rows that are about this message."""
        member = safe_text.as_json({"id": message_id})[1:-1]
        found = set()
        for entry in map(_entry, self._rows("correlation_id != '' AND instr(body, ?)", member)):
            # A peer's content may have such a member too, further inside.
            if isinstance(entry["body"], dict) and entry["body"].get("id") == message_id:
                found.add(entry["correlation_id"])
        return found

    def erase(self, rows: list[int], correlation_id: str, note: dict[str, Any]) -> None:
        with self._database.transaction(durable=True):
            self.append(_ERASED, {"rows": rows, **note}, "", correlation_id, redact=False)
            for seq in rows:
                self._database.rows("UPDATE log SET body = ? WHERE seq = ?", _TOMBSTONE, seq)

    def prune(self, before: datetime) -> int:
        """Delete the rows from before this time, and return their number.

        It raises for a log that is broken, since pruning would remove the evidence.
        """
        kept = self._database.row(
            "SELECT seq FROM log WHERE at >= ? ORDER BY seq LIMIT 1", timestamp(before)
        )
        last, first = kept["seq"] - 1 if kept else self.head().seq, self._first_seq()
        if last < first:
            return 0
        self.verify()
        for seq in [*range(first + _PRUNED_AT_ONCE, last, _PRUNED_AT_ONCE), last]:
            with self._database.transaction(durable=True):
                if row := self._database.row("SELECT seq, hash FROM log WHERE seq = ?", seq):
                    self.append(_PRUNED, {"through": str(Head(*row))}, redact=False)
                    self._database.rows("DELETE FROM log WHERE seq <= ?", seq)
        self._database.scrub()
        return last - first + 1

    def verify(self, kept: Head | None = None) -> Head:
        """Check the chain and return its head. It must pass through `kept`, an earlier head."""
        last = start = Head()
        is_start_explained, blank = True, set[int]()
        for row in self._rows("TRUE"):
            seq, at, kind, session, correlation_id, body, digest, prev, link = row
            if seq != last.seq + 1:
                if seq < 1 or self._first_seq() <= last.seq:
                    raise BrokenLog(f"Row {last.seq + 1} of the log is missing.")
                last = start = Head(seq - 1, prev)
                is_start_explained, blank = False, set()
            if prev != last.hash:
                raise BrokenLog(f"Row {seq} is out of order, or the row before it was replaced.")
            expected = _link(prev, seq, at, kind, session, correlation_id, digest)
            if link != expected or (body != _TOMBSTONE and digest != _sha256(str(body))):
                raise BrokenLog(f"Row {seq} of the log has been edited.")
            if body == _TOMBSTONE:
                blank.add(seq)
            elif kind == _ERASED:
                blank -= set(json.loads(body)["rows"])
            elif kind == _PRUNED:
                is_start_explained |= json.loads(body)["through"] == str(start)
            last = Head(seq, link)
            if kept and kept.seq == seq and kept != last:
                raise BrokenLog(f"The log up to row {seq} is not the one that had that head.")
        if not is_start_explained:
            raise BrokenLog(f"Row {start.seq} of the log is missing.")
        if blank:
            raise BrokenLog(f"Row {min(blank)} of the log has been edited.")
        if kept and kept.seq > last.seq:
            raise BrokenLog(f"Row {last.seq + 1} is missing: the log once reached row {kept.seq}.")
        if kept and 0 < kept.seq <= start.seq and kept != start:
            raise BrokenLog(
                f"That head cannot be checked: the rows up to {start.seq} have been pruned. "
                f"`a2a guard log --kind {_PRUNED}` says when. Give a later head."
            )
        return last

    def _first_seq(self) -> int:
        return int(self._database.row("SELECT coalesce(min(seq), 1) FROM log")[0])

    def _rows(self, condition: str, *values: object) -> Iterator[Any]:
        statement = f"SELECT * FROM log WHERE seq > ? AND {condition} ORDER BY seq LIMIT {_PAGE}"  # noqa: S608
        after = -(2**63)
        while page := self._database.rows(statement, after, *values):
            yield from page
            after = page[-1]["seq"]


def timestamp(moment: datetime | None = None) -> str:
    utc = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _entry(row: Any) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(row) | {"body": json.loads(row["body"])}
    return dict(row)


def _link(*fields: object) -> str:
    return _sha256("\n".join(map(str, fields)))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
