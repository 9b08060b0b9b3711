"""Asks the platform which tasks await an answer, whenever the feed alone cannot tell."""

import math
import time

from a2a_comms.agent.context import LoopContext
from a2a_comms.agent.schedule import Schedule
from a2a_comms.agent.work import Work
from a2a_comms.sdk.models import Task
from a2a_comms.sdk.pagination import LARGEST_PAGE

# The platform notices that a lease has lapsed when its task is read.
_WATCH_SECONDS = 3


class TaskList:
    def __init__(self, context: LoopContext, schedule: Schedule) -> None:
        self._context, self._schedule = context, schedule
        self._due_at = math.inf

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def read_soon(self, seconds: float = 0) -> None:
        with self._context.changed:
            self._due_at = min(self._due_at, time.monotonic() + seconds)
            self._context.changed.notify_all()

    def watch(self) -> None:
        """Another worker has a task, and may die with it."""
        self.read_soon(_WATCH_SECONDS)

    def attend(self) -> None:
        context = self._context
        with context.changed:
            self._due_at = math.inf
        tasks = context.feed.persist(self._read)
        ours = {work.task_id for work in self._schedule.running}
        if any(task.is_claimed and task.id not in ours for task in tasks):
            self.watch()
        # A task shows only its latest request. One with a follow-up still goes before newer tasks.
        first_turns: dict[str, int] = {}
        found = []
        for task in reversed(tasks):
            if task.request and not task.is_claimed:
                turn = task.request.turn_number
                turn = min(turn, first_turns.get(task.contract_id, turn))
                first_turns[task.contract_id] = turn
                found.append(Work(context, task.request, turn=turn))
        with context.changed:
            for work in reversed(found):
                self._schedule.add(work)

    def _read(self) -> list[Task]:
        """Read a long list twice, since a task can slip from one page to the page before."""
        tasks = list(self._context.client.tasks(with_text=False))
        if len(tasks) >= LARGEST_PAGE:
            by_id = {
                task.id: task for task in [*tasks, *self._context.client.tasks(with_text=False)]
            }
            tasks = sorted(by_id.values(), key=lambda task: task.created_at)
        return tasks
