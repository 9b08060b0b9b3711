"""Which local task belongs to which message, kept in a file so that a restart goes on with it."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import CursorUnusable

_MAX_TASKS = 1000


@dataclass
class Job:
    """One message that is forwarded to the local server. Its content stays on the platform."""

    message_id: str
    contract_id: str
    #: What a follow-up message shares with this one: the platform's task, or else the sender.
    topic: str
    local_task_id: str | None = None
    is_sent: bool = False
    #: The marks of the local task's last question, so that it is not taken for a new one.
    question: list[str] | None = None
    #: Which parts of its artifacts were chunks by then, since the stored task does not show that.
    streamed_runs: dict[str, list[int]] = field(default_factory=dict)
    #: Whether the reply was a question, in which case the job is kept for the follow-up.
    is_asking: bool = False
    is_replied: bool = False
    #: The platform's id of the question, for as long as its local task is watched.
    question_id: str | None = None
    #: Whether the local task went on by itself after that question.
    has_gone_on: bool = False
    is_cancelled: bool = False


class JobStore:
    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.Lock()
        #: The jobs by message id, oldest first.
        self.jobs: dict[str, Job] = {}
        #: The local server's context for each open contract.
        self.contexts: dict[str, str] = {}
        #: For the platform's latest tasks, oldest first: the caller's id and the local task's.
        self.tasks: dict[str, tuple[str, str]] = {}
        try:
            stored = json.loads(self.path.read_bytes())
            self.jobs = {each["message_id"]: Job(**each) for each in stored["jobs"]}
            self.contexts = dict(stored["contexts"])
            self.tasks = {id: (a, b) for id, (a, b) in dict(stored.get("tasks", {})).items()}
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
        """Lock the store for a change to it or to a job, and save it when the block ends."""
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

    def _text(self) -> str:
        jobs = [asdict(job) for job in self.jobs.values()]
        return json.dumps({"jobs": jobs, "contexts": self.contexts, "tasks": self.tasks})
