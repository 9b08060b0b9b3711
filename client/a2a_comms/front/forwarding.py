"""Forwards one message to the local server, and turns what comes of it into an answer."""

import logging
import time
from collections.abc import Callable
from typing import Any

from a2a_comms import safe_text
from a2a_comms.agent.answers import FAILED, Answer
from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.front.job_store import Job, JobStore
from a2a_comms.front.local_agent import LocalAgent, LocalAgentError
from a2a_comms.front.versions import TaskSnapshot
from a2a_comms.protocol import parts

log = logging.getLogger("a2a_comms")

_ASKING = ("input_required", "auth_required")
# What the caller gets for each state of a task that ended without a result.
_FAILURES = {
    "failed": FAILED,
    "canceled": Answer(state="failed", reason="The agent cancelled the task."),
    "rejected": Answer(state="rejected", reason="The agent declined the task."),
}
_LATE = Answer(state="failed", reason="The agent did not answer in time.")
_SETTLED = ("completed", *_ASKING, *_FAILURES)
_FIRST_PAUSE, _MAX_PAUSE_SECONDS = 0.02, 2.0


class ForwardedRequest:
    def __init__(
        self, local: LocalAgent, store: JobStore, job: Job, work: Work, timeout: float
    ) -> None:
        self._local, self._store, self._job, self._work = local, store, job, work
        self._start, self._timeout = time.monotonic(), timeout
        self._reported = ""

    def answer(self) -> Answer:
        try:
            return self._read(self._outcome())
        except LocalAgentError as fault:
            if self._work.is_cancelled:
                raise Cancelled from None
            self._local.abandon(self._job.local_task_id)
            # The cause is only logged for the owner, since it may reveal the server's internals.
            message, cause = self._work.message, safe_text.one_line(fault.message)
            log.warning(
                "No answer to turn %d of %s. %s", message.turn_number, message.contract_id, cause
            )
            return FAILED if self._time_left() else _LATE

    def _outcome(self) -> TaskSnapshot:
        job, local = self._job, self._local
        task = None if job.is_sent else self._send()
        # The server gets a contract's messages in order, and the first one gives the context.
        self._work.admit_next()
        while not (task and self._is_settled(task)):
            if task:
                self._report(task)
                self._pause()
            task = self._retry(lambda: local.get(job.local_task_id or ""))
        return task

    def _send(self) -> TaskSnapshot:
        job, local, store, message = self._job, self._local, self._store, self._work.message
        origin = {"sender": message.sender.name, "contract_id": message.contract_id}
        fields: dict[str, Any] = {
            "messageId": message.id,
            "contextId": store.contexts.get(job.contract_id),
            "taskId": job.local_task_id,
            # Our entry comes last, so that a caller cannot override it and pose as another.
            "metadata": {**((message.a2a and message.a2a.metadata) or {}), "a2a-comms": origin},
        }
        request = request_parts(message.content)
        try:
            task = self._retry(lambda: local.send(request, self._time_left(), **fields))
        except LocalAgentError:
            # A refusal may mean that this message already reached the task, before a crash.
            if not job.local_task_id or self._still_asks(task := local.get(job.local_task_id)):
                raise
        with store.changing():
            job.local_task_id, job.is_sent = task.task_id, task.task_id is not None
            if task.context_id and not job.is_cancelled:
                store.contexts.setdefault(job.contract_id, task.context_id)
        return task

    def _is_settled(self, task: TaskSnapshot) -> bool:
        if self._still_asks(task):
            return False
        with self._store.lock:
            self._job.question = None
        return task.state in _SETTLED

    def _still_asks(self, task: TaskSnapshot) -> bool:
        """Whether the task still shows its old question, as it may just after getting its input."""
        asked = self._job.question
        return asked is not None and task.state in _ASKING and task.marks <= set(asked)

    def _report(self, task: TaskSnapshot) -> None:
        texts = (part.get("text") for part in task.status_message)
        text = " ".join(each for each in texts if isinstance(each, str))
        if task.state not in _ASKING and text != self._reported:
            self._reported = text
            self._work.progress(text)

    def _read(self, task: TaskSnapshot) -> Answer:
        said = parts.to_content(task.status_message) if task.status_message else None
        if task.state in _ASKING:
            with self._store.changing():
                self._job.is_asking, self._job.question = True, sorted(task.marks)
            return Answer("The agent needs more to go on." if said is None else said, "request")
        if task.state in _FAILURES:
            return _FAILURES[task.state]._replace(content=said)
        return Answer(parts.to_content(task.results) if task.results else said)

    def _retry(self, call: Callable[[], TaskSnapshot]) -> TaskSnapshot:
        """Repeat the call while the server is unavailable."""
        has_warned = False
        while self._time_left():
            try:
                return call()
            except LocalAgentError as fault:
                if not fault.will_pass:
                    raise
                if not has_warned:
                    log.warning("%s Trying again.", safe_text.one_line(fault.message))
                has_warned = True
            self._pause()
        raise LocalAgentError("The time is up.")

    def _pause(self) -> None:
        """Wait a tenth of the time so far, so that polling slows down as an answer takes longer."""
        pause = min(max((time.monotonic() - self._start) / 10, _FIRST_PAUSE), _MAX_PAUSE_SECONDS)
        self._work.wait(min(pause, self._time_left()))

    def _time_left(self) -> float:
        return max(self._start + self._timeout - time.monotonic(), 0)


def request_parts(content: Any) -> list[parts.Part]:
    """Return only text and data parts: a peer must not hand the server a file or a URL to fetch."""
    return parts.from_content(content, lambda given: given if all(map(_is_plain, given)) else None)


def _is_plain(part: object) -> bool:
    labels = {"mediaType": str, "filename": str, "metadata": dict}
    if not isinstance(part, dict) or ("text" in part) == ("data" in part):
        return False
    kinds = labels | {"text": str, "data": object}
    return all(name in kinds and isinstance(value, kinds[name]) for name, value in part.items())
