"""Ties a call to the work that it is made for: a handler's task, or a run under `a2a serve`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.models import Me, Page, Task
from a2a_comms.sdk.transport import calls, handlers
from a2a_comms.sdk.transport.calls import Plan, Runner
from a2a_comms.sdk.transport.handlers import RunningHandler

T = TypeVar("T")

PARENT_VARIABLE = "A2A_PARENT_TASK"
#: This names a folder, in which each wait for a task keeps a file, so that `a2a serve` can see it.
WAITS_VARIABLE = "A2A_WAITS"


class Lineage:
    """Each client has one, since what it finds out depends on the client's agent."""

    def __init__(self) -> None:
        self._agent_id: str | None = None
        self._is_addressed: dict[str, bool] = {}

    def own_handler(
        self, settings: Settings, run: Runner = calls.directly
    ) -> Plan[RunningHandler | None]:
        """Return the running handler, if a client with these settings acts for its agent."""
        if not (handler := handlers.running.get()):
            return None
        own = handler.settings
        if (own.base_url, own.credentials) == (settings.base_url, settings.credentials):
            return handler
        if self._agent_id is None:
            me: Me = yield from run(calls.get("/me", Me))
            self._agent_id = me.id
        return handler if self._agent_id == handler.agent_id else None

    def parent(self, settings: Settings, run: Runner = calls.directly) -> Plan[str | None]:
        """Return the id of the task that this agent is working on here, if there is one."""
        if handlers.running.get():
            if not (handler := (yield from self.own_handler(settings, run))):
                return None
            yield handler.send_usage  # the budget must count that before it admits another task
            return handler.task_id
        if not (id := _inherited_parent()):
            return None
        if id not in self._is_addressed:
            listing = calls.get_page("/tasks", Task, role="agent", state="all", id_prefix=id)
            found: Page[Task] = yield from run(listing)
            self._is_addressed[id] = any(task.id == id for task in found.data)
        return id if self._is_addressed[id] else None


def aside(plan: Plan[T]) -> Plan[T]:
    """Run a plan that waits for a task, while any handler or run that made it gives up its place.

    The task may lead back to the same agent, and would then wait for that place for ever.
    """
    if handler := handlers.running.get():
        return (yield from handlers.aside(handler, plan))
    if not (folder := os.environ.get(WAITS_VARIABLE)):
        return (yield from plan)
    mark = Path(folder, str(uuid4()))
    with suppress(OSError):  # the folder goes with its run, which this process may outlast
        mark.touch()
    try:
        return (yield from plan)
    finally:
        with suppress(OSError):
            mark.unlink()


def _inherited_parent() -> str | None:
    if not (text := os.environ.get(PARENT_VARIABLE, "").strip()):
        return None
    try:
        return str(UUID(text))
    except ValueError:
        raise InvalidInput(f"{PARENT_VARIABLE} must be the whole id of a task, or empty.") from None
