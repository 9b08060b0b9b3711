"""Keeps unfinished work beside the cursor, so that a crash loses no message and no answer."""

import sqlite3
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple, cast

from a2a_comms.agent.answers import Answer
from a2a_comms.agent.kept_files import Entry, KeptFiles
from a2a_comms.protocol import exact_json
from a2a_comms.sdk.errors import CursorUnusable
from a2a_comms.sdk.files import sources
from a2a_comms.sdk.models import Message

# The cursor's lock admits one process. An exclusive lock lets the log work on a network drive too.
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS work (
        message_id TEXT PRIMARY KEY, contract_id TEXT NOT NULL, task_id TEXT, claim TEXT,
        answer TEXT, starts INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS answered (caller_id TEXT PRIMARY KEY, at REAL NOT NULL);
"""
_START = """
    INSERT INTO work (message_id, contract_id, task_id, claim, starts) VALUES (?, ?, ?, ?, 1)
    ON CONFLICT (message_id) DO UPDATE SET claim = excluded.claim, starts = starts + 1
"""


class StoredWork(NamedTuple):
    """The message itself stays on the platform, where it can be redacted."""

    message_id: str
    contract_id: str
    task_id: str | None = None
    claim: str | None = None
    answer: Answer | None = None


class WorkStore:
    """Threads may share it. Each change is on disk when its method returns."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._files = KeptFiles(path.with_suffix(".files"))
        #: Handlers may make temporary folders here. What a crash leaves goes at the next start.
        self.scratch = self._files.folder
        try:
            path.touch(mode=0o600)
            self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._database.executescript(_SCHEMA)
            answered = self._database.execute("SELECT message_id FROM work WHERE answer NOTNULL")
            self._files.remove_all_but(id for (id,) in answered)
        except (OSError, sqlite3.Error) as error:
            raise CursorUnusable(
                f"Cannot open {path}: {error}. If it is damaged, delete it and the cursor beside "
                "it, to take up again all that is unanswered."
            ) from None

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def unfinished(self) -> list[StoredWork]:
        rows = self._run("SELECT message_id, contract_id, task_id, claim, answer FROM work")
        return [
            StoredWork(*row[:4])._replace(answer=row[4] and self._read_answer(row[0], row[4]))
            for row in rows
        ]

    def add(self, message: Message) -> None:
        statement = "INSERT OR IGNORE INTO work (message_id, contract_id) VALUES (?, ?)"
        self._run(statement, message.id, message.contract_id)

    def start(self, message: Message, task_id: str | None, claim: str | None) -> int:
        """Note that a handler starts, and return how many earlier starts ended in a crash."""
        self._run(_START, message.id, message.contract_id, task_id, claim)
        rows = self._run("SELECT starts - 1 FROM work WHERE message_id = ?", message.id)
        return int(rows[0][0]) if rows else 0

    def keep_answer(self, message: Message, answer: Answer) -> Answer:
        """Store the answer with its files, and return it as a restart would find it.

        An answer that cannot be stored raises `InvalidInput`, `UnicodeError` or `OSError`.
        """
        entries = self._files.keep(message.id, sources.pinned(answer.files))
        text = exact_json.dumps(tuple((answer._asdict() | {"files": entries}).values()))
        text.encode()
        self._run("UPDATE work SET answer = ? WHERE message_id = ?", text, message.id)
        return self._read_answer(message.id, text)

    def note_claim(self, message: Message, claim: str) -> None:
        self._run("UPDATE work SET claim = ? WHERE message_id = ?", claim, message.id)

    def note_stop(self, message: Message) -> None:
        """Keep an orderly stop from counting as a crash."""
        self._run("UPDATE work SET starts = 0 WHERE message_id = ?", message.id)

    def forget(self, message_id: str) -> None:
        self._run("DELETE FROM work WHERE message_id = ?", message_id)
        self._files.remove(message_id)

    def forget_task(self, task_id: str) -> None:
        """Drop an ended task's count of crashes. A stored answer goes once it has been settled."""
        self._run("DELETE FROM work WHERE task_id = ? AND answer IS NULL", task_id)

    def note_answered(self, caller_id: str) -> None:
        self._run("REPLACE INTO answered VALUES (?, ?)", caller_id, time.time())

    def answered_at(self) -> dict[str, float]:
        """When each caller last had an answer, in Unix time."""
        return dict(self._run("SELECT caller_id, at FROM answered"))

    def _read_answer(self, message_id: str, text: str) -> Answer:
        answer = Answer(*exact_json.loads(text))
        entries = cast(list[Entry], answer.files)
        return answer._replace(files=tuple(self._files.find(message_id, e) for e in entries))

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                raise CursorUnusable(f"Cannot use {self._path}: {error}.") from None
