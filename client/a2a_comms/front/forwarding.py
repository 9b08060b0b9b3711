"""Forwards one message to the local server, and posts its answer as the one reply."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from a2a_comms import safe_text
from a2a_comms.agent.loop import AgentLoop
from a2a_comms.front.job_store import Job, JobStore
from a2a_comms.front.local_agent import LocalAgent, LocalAgentError
from a2a_comms.front.versions import TaskSnapshot
from a2a_comms.protocol import parts
from a2a_comms.sdk.models import Message

log = logging.getLogger("a2a_comms")

_ASKING = ("input_required", "auth_required")
# For each state of a task that ended without a result: our `task_state`, and the default text.
_FAILURES = {
    "failed": ("failed", "The agent failed to answer."),
    "canceled": ("failed", "The agent cancelled the task."),
    "rejected": ("rejected", "The agent declined the task."),
}
_SETTLED = ("completed", *_ASKING, *_FAILURES)
_FIRST_PAUSE, _MAX_PAUSE_SECONDS = 0.02, 2.0


@dataclass(frozen=True)
class ForwardingContext:
    """What all forwarded requests share."""

    loop: AgentLoop
    local: LocalAgent
    store: JobStore
    timeout: float


class _GivenUp(Exception):
    """The time is up, or the answer is no longer wanted."""


class ForwardedRequest:
    def __init__(
        self,
        context: ForwardingContext,
        job: Job,
        message: Message | None,
        after: "ForwardedRequest | None",
    ) -> None:
        """Without a `message` there is nothing to answer, and the local task is only cancelled."""
        self.job, self._context, self._message = job, context, message
        self.was_sent, self.wake = threading.Event(), threading.Event()
        self._predecessor = after and after.was_sent

    def run(self) -> None:
        try:
            # The server gets a contract's messages in order, and the first one gives the context.
            if self._predecessor:
                self._predecessor.wait()
            self._start = time.monotonic()
            if self._message:
                self._answer(self._message)
        finally:
            self.was_sent.set()
        job, store = self.job, self._context.store
        with store.changing():
            job.is_replied = True
            if job.is_asking and not job.is_cancelled:
                return
        if job.is_cancelled:
            self._cancel()
        with store.changing():
            store.jobs.pop(job.message_id, None)

    def _answer(self, message: Message) -> None:
        try:
            task = self._outcome(message)
        except (LocalAgentError, _GivenUp) as fault:
            if self.job.is_cancelled:
                return
            self._cancel()
            # The cause is only logged for the owner, since it may reveal the server's internals.
            is_late = self._time_left() <= 0
            cause = safe_text.one_line(str(fault)) or "The time is up."
            log.warning(
                "No answer to turn %d of %s. %s", message.turn_number, message.contract_id, cause
            )
            reason = "The agent did not answer in time." if is_late else _FAILURES["failed"][1]
            self._context.loop.fail(message, reason)
        else:
            if not self.job.is_cancelled:
                self._reply(message, task)

    def _outcome(self, message: Message) -> TaskSnapshot:
        job, local = self.job, self._context.local
        task = None if job.is_sent else self._send(message)
        self.was_sent.set()
        while not (task and self._is_settled(task)):
            if task:
                self._pause()
            task = self._retry(lambda: local.get(job.local_task_id or ""))
        return task

    def _send(self, message: Message) -> TaskSnapshot:
        job, local, store = self.job, self._context.local, self._context.store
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
        with self._context.store.lock:
            self.job.question = None
        return task.state in _SETTLED

    def _still_asks(self, task: TaskSnapshot) -> bool:
        """Whether the task still shows its old question, as it may just after getting its input."""
        asked = self.job.question
        return asked is not None and task.state in _ASKING and task.marks <= set(asked)

    def _reply(self, message: Message, task: TaskSnapshot) -> None:
        job, loop = self.job, self._context.loop
        kind, task_state, said = "response", None, task.status_message
        if task.state in _ASKING:
            kind, otherwise = "request", "The agent needs more to go on."
            with self._context.store.changing():
                job.is_asking, job.question = True, sorted(task.marks)
        elif task.state in _FAILURES:
            task_state, otherwise = _FAILURES[task.state]
        else:
            said, otherwise = task.results or said, "The agent completed the task."
        refusal = loop.reply(
            message, parts.to_content(said) if said else otherwise, kind, task_state
        )
        if refusal is None:
            return
        with self._context.store.changing():
            job.is_cancelled = job.is_asking
        # The refusal may quote the answer, so the caller is not told its wording.
        log.warning("An answer was refused. %s", safe_text.one_line(refusal.message))
        if refusal.code == "SCHEMA_VALIDATION_ERROR":
            loop.close(job.contract_id, "The agent's answer did not fit the contract's schema.")
        else:
            loop.fail(message, f"The platform refused the agent's answer: {refusal.code}.")

    def _cancel(self) -> None:
        if self.job.local_task_id:
            with suppress(LocalAgentError):  # the task may have ended, or not be cancellable
                self._context.local.cancel(self.job.local_task_id)
                log.info("Cancelled the local task for a message of %s.", self.job.contract_id)

    def _retry(self, call: Callable[[], TaskSnapshot]) -> TaskSnapshot:
        """Repeat the call while the server is unavailable."""
        has_warned = False
        while not self.job.is_cancelled and self._time_left() > 0:
            try:
                return call()
            except LocalAgentError as fault:
                if not fault.will_pass:
                    raise
                if not has_warned:
                    log.warning("%s Trying again.", safe_text.one_line(fault.message))
                has_warned = True
            self._pause()
        raise _GivenUp

    def _pause(self) -> None:
        """Wait a tenth of the time so far, so that polling slows down as an answer takes longer."""
        pause = min(max((time.monotonic() - self._start) / 10, _FIRST_PAUSE), _MAX_PAUSE_SECONDS)
        self.wake.wait(min(pause, self._time_left()))

    def _time_left(self) -> float:
        return max(self._start + self._context.timeout - time.monotonic(), 0)


def request_parts(content: Any) -> list[parts.Part]:
    """Return only text and data parts: a peer must not hand the server a file or a URL to fetch."""
    return parts.from_content(content, lambda given: given if all(map(_is_plain, given)) else None)


def _is_plain(part: object) -> bool:
    labels = {"mediaType": str, "filename": str, "metadata": dict}
    if not isinstance(part, dict) or ("text" in part) == ("data" in part):
        return False
    kinds = labels | {"text": str, "data": object}
    return all(name in kinds and isinstance(value, kinds[name]) for name, value in part.items())
