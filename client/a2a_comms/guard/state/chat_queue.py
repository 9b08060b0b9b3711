"""The notices that wait for Telegram. They outlast an outage, and the process that gave them."""

from typing import NamedTuple

from a2a_comms.guard.state.database import Database

_MAX_WAITING = 100


class Notice(NamedTuple):
    id: int
    text: str
    #: It arrives without a sound.
    is_silent: bool


class ChatQueue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, text: str, *, is_silent: bool = False) -> None:
        """Queue a notice. In a full queue the silent ones give way first, and then the oldest."""
        trim = """DELETE FROM telegram_notices WHERE id NOT IN
            (SELECT id FROM telegram_notices ORDER BY is_silent, id DESC LIMIT ?)"""
        with self._database.transaction():
            self._database.rows("INSERT INTO telegram_notices VALUES (NULL, ?, ?)", text, is_silent)
            self._database.rows(trim, _MAX_WAITING)

    def first(self) -> Notice | None:
        row = self._database.row("SELECT * FROM telegram_notices ORDER BY id LIMIT 1")
        return Notice(*row) if row else None

    def remove(self, notice: Notice) -> None:
        self._database.rows("DELETE FROM telegram_notices WHERE id = ?", notice.id)
