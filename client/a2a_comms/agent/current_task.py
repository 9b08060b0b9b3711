"""What a handler can do with the task that it works on."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, overload

from a2a_comms import safe_text
from a2a_comms.agent.delegation import Delegation, Request
from a2a_comms.agent.work import Work
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk.endpoints.contracts import Content
from a2a_comms.sdk.files.sources import Attachments
from a2a_comms.sdk.models import Task
from a2a_comms.sdk.transport import handlers
from a2a_comms.sdk.usage import Cost

#: The arguments of one `delegate`.
Arguments = tuple[str, Content] | tuple[str, Content | None, Attachments]

_MAX_ACTION_LENGTH = 200


class CurrentTask:
    """A handler's task. The handler may hand it to other threads."""

    def __init__(self, id: str, work: Work) -> None:
        self.id, self._work = id, work

    @property
    def is_cancelled(self) -> bool:
        """Whether to stop: the task has ended, another worker has it, or this program stops."""
        return self._work.is_cancelled

    def progress(self, text: str | None, fraction: float | None = None) -> None:
        """Tell the caller how far the work is. `fraction` is from 0 to 1. This never waits."""
        self._work.progress(text, fraction)

    def report(self, *, tokens: int | None = None, cost: Cost | None = None) -> None:
        """Add what one step has used to the task's usage. This never waits."""
        self._work.report(tokens=tokens, cost=cost)

    def delegate(self, agent: str, content: Content | None = None, files: Attachments = ()) -> Task:
        """Ask another agent as part of this task's job, and return its task once it is completed.

        Any other end raises `NoAnswer`, and so does a question back, whose task is cancelled.
        """
        return self.delegate_all([(agent, content, files)])[0]

    @overload
    def delegate_all(
        self, requests: Iterable[Arguments], *, return_exceptions: Literal[False] = False
    ) -> list[Task]: ...
    @overload
    def delegate_all(
        self, requests: Iterable[Arguments], *, return_exceptions: bool
    ) -> list[Task | A2AError]: ...
    def delegate_all(
        self, requests: Iterable[Arguments], *, return_exceptions: bool = False
    ) -> Sequence[Task | A2AError]:
        """Delegate each `(agent, content)` or `(agent, content, files)`, all at the same time.

        It returns the completed tasks in that order. The first error cancels the rest and is
        raised, unless `return_exceptions` puts each error in its task's place.
        """
        delegation = Delegation(
            self._work, list(map(_as_request, requests)), return_exceptions=return_exceptions
        )
        return delegation.run()

    def ask_owner(self, text: str, options: Iterable[str] | None = None) -> str | None:
        """Wait for the owner's answer: their own words, or one of `options`.

        It returns None if they decline, if nobody answers in time, or if the task is cancelled.
        """
        choices = options if options is None or isinstance(options, str) else list(options)
        try:
            with self._work.running():
                return self._ask_owner(text, choices)
        except A2AError:
            if not self.is_cancelled:
                raise
        return None

    def _ask_owner(self, text: str, options: Iterable[str] | None) -> str | None:
        work, action = self._work, safe_text.cut(text, _MAX_ACTION_LENGTH)
        while True:
            claim, details = work.claim, None if action == text else text
            asked = work.client.request_approval(action, details, kind="question", options=options)
            outcome = work.client.wait_for_approval(asked.id)
            if outcome.status != "expired":
                return outcome.answer if outcome.is_approved else None
            # A lease that lapses in an outage takes the question with it, so it is asked again.
            if not work.is_cancelled:
                work.renew_claim()
            if work.is_cancelled or work.claim == claim:
                return None


def _as_request(given: Any) -> Request:
    match given:
        case [str(), _] | [str(), _, _]:
            return Request(*given)
    raise InvalidInput(
        "Each request is (agent, content) or (agent, content, files), with the agent's name first."
    )


def current_task() -> CurrentTask | None:
    """The task of the handler that calls this. It is None for a plain message, and outside one."""
    work = handlers.running.get()
    return CurrentTask(work.task_id, work) if isinstance(work, Work) and work.task_id else None
