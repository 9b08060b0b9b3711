"""What a handler can do with the task that it works on."""

from collections.abc import Iterable
from contextvars import copy_context

from a2a_comms import safe_text
from a2a_comms.agent.work import Work
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.transport import handlers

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

    def ask_owner(self, text: str, options: Iterable[str] | None = None) -> str | None:
        """Wait for the owner's answer: their own words, or one of `options`.

        It returns None if they decline, if nobody answers in time, or if the task is cancelled.
        """
        choices = options if options is None or isinstance(options, str) else list(options)
        try:
            return copy_context().run(self._ask_owner, text, choices)
        except A2AError:
            if not self.is_cancelled:
                raise
        return None

    def _ask_owner(self, text: str, options: Iterable[str] | None) -> str | None:
        work, action = self._work, safe_text.cut(text, _MAX_ACTION_LENGTH)
        handlers.running.set(work)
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


def current_task() -> CurrentTask | None:
    """The task of the handler that calls this. It is None for a plain message, and outside one."""
    work = handlers.running.get()
    return CurrentTask(work.task_id, work) if isinstance(work, Work) and work.task_id else None
