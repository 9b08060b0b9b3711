"""One message's way to the local server, and its one reply's way back."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from a2a_comms import safe_text
from a2a_comms.front import parts
from a2a_comms.front.dialects import Report
from a2a_comms.front.ledger import Job, Ledger
from a2a_comms.front.local import LocalAgent, LocalFault
from a2a_comms.models import Message
from a2a_comms.serving import Desk

log = logging.getLogger("a2a_comms")

_ASKING = ("input_required", "auth_required")
# The state of a task that ended without a result -> our word for it, and what to say of it.
_FAILURES = {
    "failed": ("failed", "The agent failed to answer."),
    "canceled": ("failed", "The agent cancelled the task."),
    "rejected": ("rejected", "The agent declined the task."),
}
_SETTLED = ("completed", *_ASKING, *_FAILURES)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 2.0


@dataclass(frozen=True)
class Route:
    """What all errands share."""

    desk: Desk
    local: LocalAgent
    ledger: Ledger
    timeout: float


class _GivenUp(Exception):
    """The time is up, or the answer is no longer wanted."""


class Errand:
    def __init__(
        self, route: Route, job: Job, message: Message | None, after: "Errand | None"
    ) -> None:
        """With no `message` there is nothing to answer, and only the local task to cancel."""
        self.job, self._route, self._message = job, route, message
        self.handed_over, self.wake = threading.Event(), threading.Event()
        self._turn = after and after.handed_over

    def run(self) -> None:
        try:
            # The server gets a contract's messages in order, and the first one gives the context.
            if self._turn:
                self._turn.wait()
            self._start = time.monotonic()
            if self._message:
                self._answer(self._message)
        finally:
            self.handed_over.set()
        job, ledger = self.job, self._route.ledger
        with ledger.changing():
            job.is_replied = True
            if job.is_asking and not job.is_cancelled:
                return
        if job.is_cancelled:
            self._cancel()
        with ledger.changing():
            ledger.jobs.pop(job.message_id, None)

    def _answer(self, message: Message) -> None:
        try:
            report = self._outcome(message)
        except (LocalFault, _GivenUp) as fault:
            if self.job.is_cancelled:
                return
            self._cancel()
            # What went wrong is for the owner alone: it may tell of the server's insides.
            is_late = self._time_left() <= 0
            cause = safe_text.one_line(str(fault)) or "The time is up."
            log.warning(
                "No answer to turn %d of %s. %s", message.turn_number, message.contract_id, cause
            )
            reason = "The agent did not answer in time." if is_late else _FAILURES["failed"][1]
            self._route.desk.fail(message, reason)
        else:
            if not self.job.is_cancelled:
                self._reply(message, report)

    def _outcome(self, message: Message) -> Report:
        job, local = self.job, self._route.local
        report = None if job.is_sent else self._send(message)
        self.handed_over.set()
        while not (report and self._is_settled(report)):
            if report:
                self._pause()
            report = self._persist(lambda: local.get(job.local_task_id or ""))
        return report

    def _send(self, message: Message) -> Report:
        job, local, ledger = self.job, self._route.local, self._route.ledger
        origin = {"sender": message.sender.name, "contract_id": message.contract_id}
        fields: dict[str, Any] = {
            "messageId": message.id,
            "contextId": ledger.contexts.get(job.contract_id),
            "taskId": job.local_task_id,
            # Ours comes last, so that a caller cannot pose as another.
            "metadata": {**((message.a2a and message.a2a.metadata) or {}), "a2a-comms": origin},
        }
        request = parts.as_request(message.content)
        try:
            report = self._persist(lambda: local.send(request, self._time_left(), **fields))
        except LocalFault:
            # Before a crash, this very message may have moved the task on.
            if not job.local_task_id or self._still_asks(report := local.get(job.local_task_id)):
                raise
        with ledger.changing():
            job.local_task_id, job.is_sent = report.task_id, report.task_id is not None
            if report.context_id and not job.is_cancelled:
                ledger.contexts.setdefault(job.contract_id, report.context_id)
        return report

    def _is_settled(self, report: Report) -> bool:
        if self._still_asks(report):
            return False
        with self._route.ledger.lock:
            self.job.question = None
        return report.state in _SETTLED

    def _still_asks(self, report: Report) -> bool:
        """A task that has just been given its input may still show the old question."""
        asked = self.job.question
        return asked is not None and report.state in _ASKING and report.marks <= set(asked)

    def _reply(self, message: Message, report: Report) -> None:
        job, desk = self.job, self._route.desk
        kind, task_state, said = "response", None, report.remark
        if report.state in _ASKING:
            kind, otherwise = "request", "The agent needs more to go on."
            with self._route.ledger.changing():
                job.is_asking, job.question = True, sorted(report.marks)
        elif report.state in _FAILURES:
            task_state, otherwise = _FAILURES[report.state]
        else:
            said, otherwise = report.results or said, "The agent completed the task."
        refusal = desk.reply(
            message, parts.as_content(said) if said else otherwise, kind, task_state
        )
        if refusal is None:
            return
        with self._route.ledger.changing():
            job.is_cancelled = job.is_asking
        # The refusal may quote the answer, so its wording stays here.
        log.warning("An answer was refused. %s", safe_text.one_line(refusal.message))
        if refusal.code == "SCHEMA_VALIDATION_ERROR":
            desk.close(job.contract_id, "The agent's answer did not fit the contract's schema.")
        else:
            desk.fail(message, f"The platform refused the agent's answer: {refusal.code}.")

    def _cancel(self) -> None:
        if self.job.local_task_id:
            with suppress(LocalFault):  # it may have ended, or be one that cannot be cancelled
                self._route.local.cancel(self.job.local_task_id)
                log.info("Cancelled the local task for a message of %s.", self.job.contract_id)

    def _persist(self, call: Callable[[], Report]) -> Report:
        """Repeat the call while the server is away."""
        has_warned = False
        while not self.job.is_cancelled and self._time_left() > 0:
            try:
                return call()
            except LocalFault as fault:
                if not fault.will_pass:
                    raise
                if not has_warned:
                    log.warning("%s Trying again.", safe_text.one_line(fault.message))
                has_warned = True
            self._pause()
        raise _GivenUp

    def _pause(self) -> None:
        """A tenth of the time so far: quick answers are seen at once, slow ones cost little."""
        pause = min(max((time.monotonic() - self._start) / 10, _FIRST_PAUSE), _LONGEST_PAUSE)
        self.wake.wait(min(pause, self._time_left()))

    def _time_left(self) -> float:
        return max(self._start + self._route.timeout - time.monotonic(), 0)
