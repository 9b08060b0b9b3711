"""The guard's log. Each row holds the hash of the one before, so an edit shows."""

import hashlib
import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from a2a_comms import safe_text
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.state.database import Database

_PAGE = 500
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
        """Yield rows, oldest first. `correlation` may be a prefix, and `kind` a whole family."""
        for row in self._rows(
            "instr(correlation_id, ?) = 1 AND (kind = ? OR instr(kind, ?) = 1) AND at >= ?",
            correlation or "",
            kind,
            f"{kind}." if kind else "",
            timestamp(since) if since else "",
        ):
            try:
                yield dict(row) | {"body": json.loads(row["body"])}
            except ValueError:
                yield dict(row)

    def verify(self, kept: Head | None = None) -> Head:
        """Check the chain and return its head. It must pass through `kept`, an earlier head."""
        last = Head()
        for row in self._rows("TRUE"):
            seq, at, kind, session, correlation_id, body, digest, prev, link = row
            if seq != last.seq + 1:
                raise BrokenLog(f"Row {last.seq + 1} of the log is missing.")
            if prev != last.hash:
                raise BrokenLog(f"Row {seq} is out of order, or the row before it was replaced.")
            expected = _link(prev, seq, at, kind, session, correlation_id, digest)
            if digest != _sha256(str(body)) or link != expected:
                raise BrokenLog(f"Row {seq} of the log has been edited.")
            last = Head(seq, link)
            if kept and kept.seq == seq and kept != last:
                raise BrokenLog(f"The log up to row {seq} is not the one that had that head.")
        if kept and kept.seq > last.seq:
            raise BrokenLog(f"Row {last.seq + 1} is missing: the log once reached row {kept.seq}.")
        return last

    def _rows(self, condition: str, *values: object) -> Iterator[Any]:
        statement = f"SELECT * FROM log WHERE seq > ? AND {condition} ORDER BY seq LIMIT {_PAGE}"  # noqa: S608
        after = -(2**63)
        while page := self._database.rows(statement, after, *values):
            yield from page
            after = page[-1]["seq"]


def timestamp(moment: datetime | None = None) -> str:
    utc = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _link(*fields: object) -> str:
    return _sha256("\n".join(map(str, fields)))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
