"""A contract's tasks as a person watches them, and what their agents ask that person.

Row-level security decides what is found: a task by the operators of its two agents, and a request
for approval only by those of the agent that asks.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.lookups import IsNull

from contracts import approvals, transitions
from contracts.models import OPEN_TASK, Approval, Message, Participant, Task
from contracts.tasks import deadlines
from core.actors import Actor
from core.scopes import acting_as

MAX_OPEN = 20
MAX_ENDED = 10
MAX_PENDING = 10

# Tasks that wait for a person come first, then those that a worker has, then the oldest.
_MOST_ACTIVE_FIRST = "-awaits_owner", IsNull(F("lease_expires_at"), True).asc(), "created_at"


class TaskSummary(NamedTuple):
    task: Task
    approval: Approval | None  # the latest thing that its agent asked its owner
    with_files: list[Message]  # its first and its last message, if they have files


@dataclass(frozen=True, slots=True)
class ContractTasks:
    listed: list[TaskSummary]  # the open ones, and then those that ended last
    open_count: int
    has_more: bool
    known_approvals: list[Approval]  # those that the page shows already, as they are now
    new_approvals: list[Approval]  # pending ones that it does not show yet


def apply_due(actor: Actor) -> None:
    """Apply the lapses and deadlines that are due, so that a page shows none as still running."""
    transitions.expire_overdue(actor)
    deadlines.apply_due(actor)
    approvals.expire_overdue(actor)


def of_contract(
    actor: Actor, contract_id: UUID, known_approval_ids: Collection[UUID] = ()
) -> ContractTasks:
    """Return the tasks that matter most. The number of rows does not grow with the contract."""
    tasks = _tasks().filter(contract_id=contract_id)
    # The index of open tasks starts with the agent.
    parties = Participant.objects.filter(contract_id=contract_id).values("agent_id")
    opened = tasks.filter(OPEN_TASK, agent__in=parties)
    about_them = {"task__contract_id": contract_id}
    with acting_as(actor):
        # The ended ones are read first, so that a task which ends meanwhile is not listed twice.
        ended = list(tasks.filter(~OPEN_TASK).order_by("-updated_at", "id")[: MAX_ENDED + 1])
        running = list(opened.order_by(*_MOST_ACTIVE_FIRST)[:MAX_OPEN])
        open_count = opened.count() if len(running) == MAX_OPEN else len(running)
        known = Approval.objects.filter(id__in=known_approval_ids, **about_them)
        shown = list(known.select_related("agent").defer("details")[:MAX_PENDING])
        pending = approvals.pending().filter(**about_them).exclude(id__in=known_approval_ids)
        return ContractTasks(
            listed=_summaries([*running, *ended[:MAX_ENDED]]),
            open_count=open_count,
            has_more=open_count > MAX_OPEN or len(ended) > MAX_ENDED,
            known_approvals=shown,
            new_approvals=list(
                pending.defer(None).order_by("created_at")[: MAX_PENDING - len(shown)]
            ),
        )


def one(actor: Actor, task_id: UUID | None) -> TaskSummary | None:
    """Return the task, unless there is none or it is between two other teams' agents."""
    if task_id is None:
        return None
    with acting_as(actor):
        return next(iter(_summaries(list(_tasks().filter(id=task_id)))), None)


def states(actor: Actor, task_ids: Collection[UUID]) -> list[Task]:
    """Return these tasks with only their states, for a page that lists them already."""
    with acting_as(actor):
        return list(Task.objects.filter(id__in=task_ids).only("state"))


def _tasks() -> QuerySet[Task]:
    """Select tasks with their agents, and with the `answer_turn` of a reply that ended them."""
    ending = Message.objects.filter(
        contract_id=OuterRef("contract_id"),
        turn_number=OuterRef("last_turn"),
        task_state=OuterRef("state"),
    )
    tasks = Task.objects.select_related("caller", "agent")
    return tasks.annotate(answer_turn=Subquery(ending.values("turn_number")))


def _summaries(tasks: Sequence[Task]) -> list[TaskSummary]:
    asked = Approval.objects.filter(task__in=tasks).defer("details")
    latest = asked.order_by("task_id", "-created_at").distinct("task_id")
    by_task = {each.task_id: each for each in latest}
    messages = _ends_with_files(tasks)
    return [
        TaskSummary(task, by_task.get(task.id), [m for m in messages if m.task_id == task.id])
        for task in tasks
    ]


def _ends_with_files(tasks: Sequence[Task]) -> list[Message]:
    """Return the first and last messages that have files. The tasks are all of one contract."""
    turns = {turn for task in tasks for turn in (task.first_turn, task.last_turn)}
    found = Message.objects.filter(
        contract_id__in={task.contract_id for task in tasks}, turn_number__in=turns
    ).exclude(files=None)
    return list(found.only("contract", "task_id", "turn_number", "files").order_by("turn_number"))
