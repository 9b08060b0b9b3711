"""Which message of the chat shows which request. An answer counts only for that request."""

from threading import Lock

from a2a_comms.guard.state.database import Database


class Shown:
    def __init__(self, database: Database) -> None:
        self._database = database
        #: The sender holds this until a message's id is stored, so that no answer comes too soon.
        self.lock = Lock()

    def add(self, chat: str, message_id: int, request: str) -> None:
        statement = "INSERT OR REPLACE INTO telegram_messages VALUES (?, ?, ?)"
        self._database.rows(statement, chat, message_id, request)

    def request_in(self, chat: str, message_id: int | None) -> str | None:
        statement = "SELECT request FROM telegram_messages WHERE chat = ? AND message_id = ?"
        with self.lock:
            row = self._database.row(statement, chat, message_id)
        return row["request"] if row else None

    def all(self, chat: str) -> dict[str, list[int]]:
        """Map each request to the ids of its messages so far."""
        found: dict[str, list[int]] = {}
        statement = "SELECT request, message_id FROM telegram_messages WHERE chat = ? ORDER BY 2"
        for request, message_id in self._database.rows(statement, chat):
            found.setdefault(request, []).append(message_id)
        return found

    def forget(self, request: str) -> None:
        self._database.rows("DELETE FROM telegram_messages WHERE request = ?", request)
