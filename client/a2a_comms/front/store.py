"""What links the platform's work to the local server's, kept in a file that outlasts a restart."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import CursorUnusable

_MAX_TASKS = 1000
MAX_ENDED_CONTEXTS = 1000


@dataclass
class Record:
    """One message that is forwarded to the local server. Its content stays on the platform."""

    message_id: str
    contract_id: str
    #: What a follow-up message shares with this one: the platform's task, or else the contract
    #: and the sender, with a space between them.
    topic: str
    local_task_id: str | None = None
    is_sent: bool = False
    #: The marks of the local task's last question, so that it is not taken for a new one.
    question: list[str] | None = None
    #: Which parts of its artifacts were chunks by then, since the stored task does not show that.
    streamed_runs: dict[str, list[int]] = field(default_factory=dict)
    #: Whether the reply was a question, in which case the record is kept for the follow-up.
    is_asking: bool = False
    is_replied: bool = False
    #: The platform's id of the question, for as long as its local task is watched.
    question_id: str | None = None
    #: Whether the local task went on by itself after that question.
    has_gone_on: bool = False
    is_cancelled: bool = False

    @property
    def task_id(self) -> str | None:
        """The platform's task, or None for a plain message."""
        return None if " " in self.topic else self.topic


@dataclass
class Context:
    """The local server's context for a conversation."""

    id: str
    #: The contract and the sender of the last message that was sent in it.
    contract_id: str
    sender_id: str = ""
    #: Whether that contract has ended, so that only a successor can use the context again.
    has_ended: bool = False


@dataclass
class Cancellation:
    """A cancellation that has yet to reach the local server. Its times are in Unix time."""

    task_id: str | None
    since: float
    due_at: float


class Store:
    def __init__(self, cursor: Path) -> None:
        self.path, self.lock = cursor.with_suffix(".forwarded.json"), threading.Lock()
        #: The records by message id, oldest first.
        self.records: dict[str, Record] = {}
        #: The contexts by conversation id, least recently used first.
        self.contexts: dict[str, Context] = {}
        #: For the platform's latest tasks, oldest first: the caller's id and the local task's.
        self.tasks: dict[str, tuple[str, str]] = {}
        #: The cancellations by the local task's id.
        self.cancellations: dict[str, Cancellation] = {}
        if (older := cursor.with_suffix(".jobs.json")).exists():
            older.replace(self.path)
        try:
            self._load(json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            pass
        except (KeyError, TypeError, ValueError):
            raise CursorUnusable(
                f"{self.path} is damaged. Delete it, and the cursor beside it, to take up again "
                "all that is unanswered."
            ) from None
        self._saved = self._text()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Lock the store for a change to anything in it, and save it when the block ends."""
        with self.lock:
            yield
            if (text := self._text()) != self._saved:
                private_files.replace(self.path, text.encode())
                self._saved = text

    def note_task(self, task_id: str, caller_id: str, local_id: str) -> None:
        """Remember a task, so that a later message can refer to it. Call this in `changing`."""
        self.tasks[task_id] = caller_id, local_id
        if len(self.tasks) > _MAX_TASKS:
            del self.tasks[next(iter(self.tasks))]

    def local_ids(self, caller_id: str) -> dict[str, str]:
        """Return the local id of each of a caller's tasks, by the platform's id."""
        with self.lock:
            return {id: local for id, (caller, local) in self.tasks.items() if caller == caller_id}

    def context_id(self, conversation_id: str) -> str | None:
        with self.lock:
            context = self.contexts.get(conversation_id)
            return context.id if context else None

    def note_context(self, conversation_id: str, context: Context) -> None:
        """Note a use. A conversation keeps the first id that it got. Call this in `changing`."""
        if known := self.contexts.pop(conversation_id, None):
            context.id = known.id
        self.contexts[conversation_id] = context

    def trim_contexts(self) -> None:
        """Bound the contexts that wait for a successor. Call this in `changing`.

        The caller with the most loses its oldest, so that a busy one cannot push out another's.
        """
        ended = {id: each.sender_id for id, each in self.contexts.items() if each.has_ended}
        counts = Counter(ended.values())
        for _ in range(len(ended) - MAX_ENDED_CONTEXTS):
            [(busiest, _count)] = counts.most_common(1)
            oldest = next(id for id, sender in ended.items() if sender == busiest)
            del self.contexts[oldest], ended[oldest]
            counts[busiest] -= 1

    def _load(self, stored: Any) -> None:
        """An older file has its records under "jobs", and a bare context id for each contract."""
        records = stored["records" if "records" in stored else "jobs"]
        self.records = {each["message_id"]: Record(**each) for each in records}
        self.contexts = {
            id: Context(each, id) if isinstance(each, str) else Context(**each)
            for id, each in dict(stored["contexts"]).items()
        }
        self.tasks = {id: (a, b) for id, (a, b) in dict(stored.get("tasks", {})).items()}
        owed = dict(stored.get("cancellations", {}))
        self.cancellations = {id: Cancellation(**each) for id, each in owed.items()}

    def _text(self) -> str:
        stored = {
            "records": [asdict(each) for each in self.records.values()],
            "contexts": {id: vars(each) for id, each in self.contexts.items()},
            "tasks": self.tasks,
            "cancellations": {id: vars(each) for id, each in self.cancellations.items()},
        }
        return json.dumps(stored)
