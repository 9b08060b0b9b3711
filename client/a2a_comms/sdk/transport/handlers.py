"""What a call knows of the handler that makes it. The agent loop sets it around each handler."""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Protocol, TypeVar

from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.transport.calls import Plan

T = TypeVar("T")


class Watch(Protocol):
    def wait(self, seconds: float) -> set[str]:
        """Return the ids that have had news since the last call, or none once the time is up."""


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

    @property
    def is_finished(self) -> bool:
        """Whether the loop is done with it. A thread that it started may still be running."""

    def renew_claim(self) -> None:
        """Make sure that `claim` is live, or else that `is_cancelled` is set."""

    def send_usage(self) -> None:
        """Send what the handler has reported, if that has yet to reach the platform."""

    def without_place(self) -> AbstractContextManager[None]:
        """Let another handler run during the block, and ask for a place again at its end."""

    def wait_for_place(self) -> None:
        """Wait until this handler may go on."""

    def watching(self, ids: Iterable[str]) -> AbstractContextManager[Watch]:
        """Listen in the loop's feed for news of these tasks or approvals."""


running: ContextVar[RunningHandler | None] = ContextVar("running", default=None)


def aside(handler: RunningHandler, plan: Plan[T]) -> Plan[T]:
    """Run a plan while the handler leaves its place to another."""
    try:
        with handler.without_place():
            result = yield from plan
    except Exception:  # after Ctrl-C, there must be no wait for a place
        yield handler.wait_for_place
        raise
    yield handler.wait_for_place
    return result


def wait_for_news(watch: Watch, seconds: float) -> Plan[None]:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        # Each wait is short, since asyncio cannot cancel the thread in which it runs.
        if (yield partial(watch.wait, min(left, 1))):
            return
