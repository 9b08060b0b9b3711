"""What a call knows of the handler that makes it. The agent loop sets it around each handler."""

from contextvars import ContextVar
from typing import Protocol

from a2a_comms.sdk.config.settings import Settings


class RunningHandler(Protocol):
    @property
    def agent_id(self) -> str: ...

    @property
    def settings(self) -> Settings:
        """The settings of the loop's own client."""

    @property
    def task_id(self) -> str | None: ...

    @property
    def claim(self) -> str | None: ...

    @property
    def is_cancelled(self) -> bool: ...

    def renew_claim(self) -> None:
        """Make sure that `claim` is live, or else that `is_cancelled` is set."""

    def leave_place(self) -> None:
        """Let another handler run, until `take_place`."""

    def take_place(self) -> None:
        """Wait until this handler may go on."""

    def wait_for_decision(self, approval_id: str, seconds: float) -> bool:
        """Wait for news of an approval in the loop's feed, and return whether there is any."""


running: ContextVar[RunningHandler | None] = ContextVar("running", default=None)
