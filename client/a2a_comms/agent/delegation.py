"""Hands parts of a handler's task to other agents, and waits for all of them."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.agent.work import Work
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.asking import GAVE_UP
from a2a_comms.sdk.endpoints.contracts import Content
from a2a_comms.sdk.errors import Conflict, NoAnswer
from a2a_comms.sdk.files.sources import Attachments
from a2a_comms.sdk.models import Task

log = logging.getLogger("a2a_comms")

_CANNOT_ANSWER = "The caller cannot answer questions."
# A deadline that has passed ends a task once somebody reads it, and only then makes an event.
_READ_SECONDS = 60


class Request(NamedTuple):
    agent: str
    content: Content | None = None
    files: Attachments = ()


class Delegation:
    """Run it once. Its calls wait out limits and outages."""

    def __init__(
        self,
        work: Work,
        requests: Sequence[Request],
        *,
        return_exceptions: bool,
        is_abandoned: Callable[[], bool] = lambda: False,
    ) -> None:
        """Once `is_abandoned`, which `Work.wake` must announce, the open tasks are cancelled."""
        self._work, self._client, self._requests = work, work.client, requests
        self._returns_exceptions, self._is_abandoned = return_exceptions, is_abandoned
        self._results: dict[int, Task | A2AError] = {}
        #: By the id of each open task: its request's place, and the claim under which it was made.
        self._open: dict[str, tuple[int, str | None]] = {}

    def run(self) -> list[Task | A2AError]:
        with self._work.running(), self._work.aside():
            try:
                while left := [n for n in range(len(self._requests)) if n not in self._results]:
                    for number in left:
                        self._start(number)
                    self._follow()
            except Exception:
                # At Ctrl-C the loop releases the task, which cancels all that it has delegated.
                for id in self._open:
                    self._cancel(id, GAVE_UP)
                raise
        return [self._results[number] for number in range(len(self._requests))]

    def _start(self, number: int) -> None:
        self._require_wanted()
        (agent, content, files), work = self._requests[number], self._work
        try:
            claim = work.claim
            self._open[self._client.open_task(agent, content, files=files).id] = number, claim
        except A2AError as error:
            self._fail(number, error)

    def _follow(self) -> None:
        """Read each task when the loop's feed has news of it, which needs no waiting request."""
        with self._work.watching(self._open, self._is_abandoned) as watch:
            news, read_at = set(self._open), time.monotonic()
            while True:
                for id in [each for each in self._open if each in news]:
                    self._require_wanted()
                    if not (task := self._client.task(id, with_text=False)).is_running:
                        self._settle(task)
                if not self._open:
                    return
                news = watch.wait(read_at + _READ_SECONDS - time.monotonic())
                if not news:
                    news, read_at = set(self._open), time.monotonic()
                elif self._work.is_finished:  # no news reaches a thread that outlasts its handler
                    self._client.wait_for_task(next(iter(self._open)))

    def _settle(self, task: Task) -> None:
        number, claim = self._open.pop(task.id)
        if task.state == "cancelled" and not self._work.is_finished:
            # A lease that lapses in an outage takes its delegations along, so they are made again.
            self._work.renew_claim()
            self._require_wanted()
            if self._work.claim != claim:
                return
        try:
            self._results[number] = self._completed(task)
        except A2AError as error:
            self._fail(number, error)

    def _completed(self, task: Task) -> Task:
        if task.state == "input_required":
            self._cancel(task.id, _CANNOT_ANSWER)
            fact = f"{task.agent.name} asked back, so task {task.id} was cancelled."
            raise NoAnswer(fact, self._client.with_text(task))
        if task.state != "completed":
            task = self._client.with_text(task)
            why = (task.answer and task.answer.text) or task.end_reason
            verb = "failed" if task.state == "failed" else f"was {task.state}"
            fact = f"The task for {task.agent.name} {verb}"
            raise NoAnswer(f"{fact}: {why}" if why else f"{fact}.", task)
        try:
            return self._client.with_text(task, strict=True)
        except A2AError as error:
            fact = f"Task {task.id} is completed, but its text could not be fetched."
            raise NoAnswer(f"{fact} {error.message}", task) from error

    def _fail(self, number: int, error: A2AError) -> None:
        self._require_wanted()
        if not self._returns_exceptions:
            raise error
        self._results[number] = error

    def _require_wanted(self) -> None:
        if self._work.is_cancelled or self._is_abandoned():
            raise NoAnswer("The task that delegated this is cancelled.")

    def _cancel(self, id: str, reason: str) -> None:
        if self._work.is_cancelled:  # the platform cancels all that lies beneath
            return
        try:
            self._client.cancel_task(id, reason)
        except Conflict:
            pass  # the task has ended
        except A2AError as error:
            log.warning("Task %s could not be cancelled. %s", id, safe_text.one_line(error.message))
