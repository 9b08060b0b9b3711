"""Which contracts form one conversation, by the guard's own record and not the platform's word.

A conversation has one session, and so one playground. Its parties are fixed when it starts.
"""

import time
from collections import defaultdict
from typing import NamedTuple

from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.messages import Messages

KEPT_SECONDS = 7 * 86400
#: This bounds the messages of the conversations that wait for a successor.
MAX_IDLE_BYTES = 256 * 2**20
#: Each counts as at least this, which bounds their number too.
MIN_BYTES = 256 * 2**10
#: No transcript is longer than this.
KEPT_TURNS = 1000

_IDLE = """
    SELECT conversation, parties, total(bytes), max(coalesce(ended_at, expires_at)) AS since
    FROM contracts GROUP BY conversation HAVING since <= ? ORDER BY since
"""


class KnownContract(NamedTuple):
    id: str
    #: The id of the conversation's first contract, which is the subject of its session.
    conversation: str
    #: The ids and names of all its parties, as one text.
    parties: str
    expires_at: float
    ended_at: float | None = None
    #: The size of its messages when a contract of its conversation last ended.
    bytes: int = 0
    #: Whether its turns were compared with the platform's after its end and any missed events.
    is_compared: bool = False


class Conversations:
    def __init__(self, database: Database, messages: Messages) -> None:
        self._database, self._messages = database, messages

    def contract(self, id: str) -> KnownContract | None:
        return next(iter(self._where("id = ?", id)), None)

    def contracts(self, conversation: str) -> list[KnownContract]:
        """Return a conversation's contracts, oldest first."""
        return self._where("conversation = ?", conversation)

    def predecessors(self, contract_id: str) -> list[KnownContract]:
        """Return the contracts before this one in its conversation, oldest first."""
        own = self.contract(contract_id)
        contracts = self.contracts(own.conversation) if own else []
        return contracts[: next((at for at, e in enumerate(contracts) if e.id == contract_id), 0)]

    def open_contracts(self) -> set[str]:
        return {each.id for each in self._where("ended_at IS NULL")}

    def add(self, contract: KnownContract) -> None:
        self._database.rows("INSERT INTO contracts VALUES (?, ?, ?, ?, ?, ?, ?)", *contract)

    def reopen(self, contract_id: str) -> None:
        self._database.rows("UPDATE contracts SET ended_at = NULL WHERE id = ?", contract_id)

    def note_compared(self, contract_id: str) -> None:
        self._database.rows("UPDATE contracts SET is_compared = 1 WHERE id = ?", contract_id)

    def note_missed_events(self) -> None:
        self._database.rows("UPDATE contracts SET is_compared = 0 WHERE is_compared")

    def end(self, contract: KnownContract) -> None:
        """Note a contract's end, and delete the contracts that no transcript reaches any more."""
        with self._database.transaction():
            statement = "UPDATE contracts SET ended_at = coalesce(ended_at, ?) WHERE id = ?"
            self._database.rows(statement, time.time(), contract.id)
            later_turns = 0
            for each in reversed(self.contracts(contract.conversation)):
                if each.ended_at and later_turns >= KEPT_TURNS:
                    self._messages.forget(each.id)
                    # The first row stays, so that nobody can take the conversation's name.
                    statement = "DELETE FROM contracts WHERE id = ? AND id != conversation"
                    self._database.rows(statement, each.id)
                later_turns += len(self._messages.turns(each.id))
                size = self._messages.size([each.id])
                self._database.rows("UPDATE contracts SET bytes = ? WHERE id = ?", size, each.id)

    def forget(self, conversation: str) -> None:
        """Delete a conversation, whose session must have ended. The log keeps the record."""
        with self._database.transaction():
            for each in self.contracts(conversation):
                self._messages.forget(each.id)
            self._database.rows("DELETE FROM contracts WHERE conversation = ?", conversation)

    def overdue(self) -> list[str]:
        """Return the conversations that have waited too long for a successor, or do not fit.

        The parties who take the most room lose their oldest, so that nobody pushes out another's.
        """
        now, overdue = time.time(), []
        kept: dict[str, list[tuple[str, float]]] = defaultdict(list)
        taken: dict[str, float] = defaultdict(float)
        for conversation, parties, size, since in self._database.rows(_IDLE, now):
            if now - since > KEPT_SECONDS:
                overdue.append(conversation)
            else:
                kept[parties].append((conversation, max(size, MIN_BYTES)))
                taken[parties] += max(size, MIN_BYTES)
        while sum(taken.values()) > MAX_IDLE_BYTES:
            parties = max(taken, key=taken.__getitem__)
            conversation, size = kept[parties].pop(0)
            overdue.append(conversation)
            taken[parties] -= size
        return overdue

    def _where(self, condition: str, *values: object) -> list[KnownContract]:
        statement = f"SELECT * FROM contracts WHERE {condition} ORDER BY rowid"  # noqa: S608
        return [KnownContract(*row) for row in self._database.rows(statement, *values)]
