"""Stores each contract's messages as this machine saw them, and the stage of each reply."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from a2a_comms import safe_text
from a2a_comms.guard.state.database import Database
from a2a_comms.protocol import exact_json


class Stage(StrEnum):
    #: The message is stored, and no handler has finished a run for it.
    SEEN = "seen"
    #: The handler is to run, for the first time or again.
    WAITING = "waiting"
    #: The handler asked for a path and said nothing. It starts again when a person has answered.
    PARKED = "parked"
    COMPOSED = "composed"
    #: The output waits for the owner's approval.
    HELD = "held"
    #: The output is final, and may have gone out already.
    SENDING = "sending"
    DONE = "done"
    #: The strict screen refused the message, so no handler sees it.
    REFUSED = "refused"


class Withheld(NamedTuple):
    """What a message has that the guard does not store. The handler and the log are told of it."""

    #: Each file's `name`, `media_type`, `size` and `sha256`.
    files: Sequence[dict[str, Any]] = ()
    has_extras: bool = False
    #: The text is past the guard's limits or unreadable, so the stored content is `{}`.
    text: bool = False


class StoredMessage(NamedTuple):
    id: str
    contract_id: str
    turn: int
    sender: str
    is_own: bool
    message_type: str
    content: Any
    correlation_id: str
    stage: str
    #: This is None for a plain message.
    task_id: str | None = None
    #: This is None until the message has been screened.
    labels: list[dict[str, str]] | None = None
    notes: list[str] | None = None
    output: dict[str, Any] | None = None
    request: str | None = None
    #: The platform's copy differs, and the owner has been told.
    disputed: bool = False
    withheld: Withheld = Withheld()


_JSON = ("content", "labels", "notes", "output")
_SELECT = "SELECT * FROM messages LEFT JOIN withheld USING (id)"
_EARLIER = """
    SELECT messages.*, withheld.withheld FROM contracts AS own
    JOIN contracts AS other ON other.conversation = own.conversation AND other.rowid <= own.rowid
    JOIN messages ON contract_id = other.id LEFT JOIN withheld ON withheld.id = messages.id
    WHERE own.id = ? AND (other.id != own.id OR turn < ?) AND {condition}
    ORDER BY other.rowid DESC, turn DESC, messages.rowid DESC LIMIT ?
"""
_UNFINISHED_PLAIN = """
    SELECT contract_id, id FROM messages
    WHERE stage IN ('waiting', 'parked', 'composed', 'held', 'sending') AND task_id IS NULL
    ORDER BY rowid
"""


class Messages:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, id: str) -> StoredMessage | None:
        row = self._database.row(f"{_SELECT} WHERE id = ?", id)
        return _decoded(row) if row else None

    def task_of(self, correlation_id: str) -> str | None:
        """Return the task of the message that has this correlation id, if there is one."""
        statement = "SELECT task_id FROM messages WHERE correlation_id = ? AND NOT is_own"
        row = self._database.row(statement, correlation_id)
        return row["task_id"] if row else None

    def is_unfinished(self, correlation_id: str) -> bool:
        statement = """SELECT 1 FROM messages
            WHERE correlation_id = ? AND NOT is_own AND stage NOT IN ('done', 'refused')"""
        return bool(self._database.row(statement, correlation_id))

    def contract_of(self, correlation_id: str) -> str | None:
        statement = "SELECT contract_id FROM messages WHERE correlation_id = ?"
        row = self._database.row(statement, correlation_id)
        return row["contract_id"] if row else None

    def senders(self, contract_id: str) -> set[str]:
        statement = "SELECT DISTINCT sender FROM messages WHERE contract_id = ?"
        return {row["sender"] for row in self._database.rows(statement, contract_id)}

    def add(self, message: StoredMessage) -> None:
        fields = _encoded(message._asdict())
        withheld, places = fields.pop("withheld"), ", ".join("?" * len(fields))
        with self._database.transaction():
            statement = f"INSERT OR IGNORE INTO messages VALUES ({places})"  # noqa: S608
            self._database.rows(statement, *fields.values())
            if any(withheld):
                text = safe_text.as_json(withheld._asdict())
                self._database.rows(
                    "INSERT OR IGNORE INTO withheld VALUES (?, ?)", message.id, text
                )

    def erase(self, message: StoredMessage) -> None:
        with self._database.transaction():
            self.change(message, content={}, labels=[], notes=[])
            self._database.rows("DELETE FROM withheld WHERE id = ?", message.id)

    def change(self, message: StoredMessage, **fields: Any) -> StoredMessage:
        self._database.update("messages", message.id, _encoded(fields))
        return message._replace(**fields)

    def turns(self, contract_id: str) -> set[int]:
        rows = self._database.rows("SELECT turn FROM messages WHERE contract_id = ?", contract_id)
        return {row["turn"] for row in rows}

    def size(self, contract_ids: Iterable[str]) -> int:
        """Return the bytes of content that are stored for these contracts."""
        statement = (
            "SELECT total(length(CAST(content AS BLOB))) FROM messages WHERE contract_id = ?"
        )
        return sum(int(self._database.row(statement, id)[0]) for id in contract_ids)

    def between(self, contract_id: str, first: int, last: int) -> list[StoredMessage]:
        condition = "contract_id = ? AND turn BETWEEN ? AND ? ORDER BY turn, messages.rowid"
        rows = self._database.rows(f"{_SELECT} WHERE {condition}", contract_id, first, last)
        return list(map(_decoded, rows))

    def before(self, message: StoredMessage, count: int = -1) -> list[StoredMessage]:
        """Return the last so many messages before this one in its conversation, or all."""
        return self._earlier(message, "TRUE", count)

    def own_before(self, message: StoredMessage) -> list[StoredMessage]:
        return self._earlier(message, "is_own", -1)

    def last_from_peers(self, before: StoredMessage, count: int) -> list[StoredMessage]:
        return self._earlier(before, "NOT is_own AND stage != 'refused'", count)

    def unfinished_plain(self) -> list[tuple[str, str]]:
        """Return the contract's id and the id of each plain message whose reply is under way."""
        return [(row[0], row[1]) for row in self._database.rows(_UNFINISHED_PLAIN)]

    def forget(self, contract_id: str) -> None:
        """Delete the messages of a contract that has ended. The log keeps the record."""
        statement = (
            "DELETE FROM withheld WHERE id IN (SELECT id FROM messages WHERE contract_id = ?)"
        )
        held = """DELETE FROM held_usage
            WHERE correlation_id IN (SELECT correlation_id FROM messages WHERE contract_id = ?)"""
        with self._database.transaction():
            self._database.rows(statement, contract_id)
            self._database.rows(held, contract_id)
            self._database.rows("DELETE FROM messages WHERE contract_id = ?", contract_id)

    def _earlier(self, message: StoredMessage, condition: str, count: int) -> list[StoredMessage]:
        statement = _EARLIER.format(condition=condition)
        rows = self._database.rows(statement, message.contract_id, message.turn, count)
        return list(map(_decoded, reversed(rows)))


def _encoded(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: safe_text.as_json(v) if k in _JSON else v for k, v in fields.items()}


def _decoded(row: Any) -> StoredMessage:
    fields = {k: exact_json.loads(v) if k in _JSON else v for k, v in dict(row).items()}
    fields["withheld"] = Withheld(**exact_json.loads(fields["withheld"] or "{}"))
    return StoredMessage(**fields)
