"""Reading tasks. A caller sees its own with one agent; an agent sees those that it was given."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet, Window
from django.db.models.functions import RowNumber

from contracts.models import HeldRequest, Message, Task, TaskState
from contracts.reading import looking
from core import db
from core.actors import Actor
from core.keyset import Cursor, newest_first
from core.pages import Page, Paging, starting_with
from core.refusals import Code, Refusal


class NoSuchTask(Refusal):
    def __init__(self, message: str = "You have no such task with this agent.") -> None:
        super().__init__(Code.NOT_FOUND, message)


@dataclass(frozen=True, slots=True)
class Story:
    """A task at one moment. Its messages are in order, and may be only the later ones."""

    task: Task
    messages: list[Message]
    turns_remaining: int
    expires_at: datetime


class Wanted(NamedTuple):
    """Which tasks to list."""

    contract_id: UUID | None = None
    state: str | None = None
    changed_since: datetime | None = None


class Listing(NamedTuple):
    stories: list[Story]
    older: Cursor | None
    total: int


class Glance(NamedTuple):
    """A row of `a2a.watch_task`."""

    seq: int  # the last of the caller's feed
    refusal: str | None
    state: str
    last_turn: int
    is_overdue: bool


def own(actor: Actor, agent_id: UUID, task_id: UUID) -> Task:
    """One of the caller's tasks, with its contract. Call inside a scope."""
    task = _with(actor, agent_id).filter(id=task_id).first()
    if task is None:
        raise NoSuchTask
    return task


def story(
    actor: Actor, agent_id: UUID, task_id: UUID, *, after_turn: int = 0, last: int | None = None
) -> Story:
    with looking(actor):
        return stories([own(actor, agent_id, task_id)], after_turn=after_turn, last=last)[0]


def of_caller(
    actor: Actor,
    agent_id: UUID,
    wanted: Wanted,
    before: Cursor | None,
    most: int,
    *,
    last: int | None,
) -> Listing:
    """Those that changed last come first."""
    rows = _with(actor, agent_id)
    if wanted.contract_id:
        rows = rows.filter(contract_id=wanted.contract_id)
    if wanted.state:
        rows = rows.filter(state=wanted.state)
    if wanted.changed_since:
        rows = rows.filter(updated_at__gte=wanted.changed_since)
    with looking(actor):
        run = newest_first(rows, "updated_at", before, most)
        return Listing(stories(run.rows, last=last), run.older, rows.count())


def of_agent(actor: Actor, paging: Paging, *, state: str = "", id_prefix: str = "") -> Page[Story]:
    """The tasks addressed to the actor, oldest first, each with only its latest request."""
    rows = starting_with(Task.objects.filter(agent_id=actor.own_id), "id", id_prefix)
    if state:
        rows = rows.filter(state=state)
    with looking(actor):
        found = rows.select_related("contract", "caller").order_by("created_at")[paging.span]
        told = stories(list(found), last=1, only_requests=True)
        return Page(told, rows.count(), paging.page, paging.per_page)


def glance(actor: Actor, task_id: UUID) -> Glance:
    """One round trip. A caller may have waited a long time since its credential was checked."""
    row = db.call_row("watch_task", actor.own_id, actor.key_id, task_id)
    if row is None:
        raise NoSuchTask
    found = Glance(*row)
    if found.refusal:
        raise Refusal(Code(found.refusal), "The token or key of this request has stopped working.")
    return found


def stories(
    tasks: Sequence[Task],
    *,
    after_turn: int = 0,
    last: int | None = None,
    only_requests: bool = False,
) -> list[Story]:
    """With the `last` so many of each task's messages, and at least the one that gives its status.

    Messages are read up to the turn that each row names, so the two agree without a lock.
    """
    told: dict[UUID | None, list[Message]] = defaultdict(list)
    spans = Q(pk__in=[])
    for task in tasks:
        first = task.last_turn if last == 0 else max(task.first_turn, after_turn + 1)
        turns = first, task.last_turn
        spans |= Q(contract_id=task.contract_id, turn_number__range=turns, task_id=task.id)
    messages = Message.objects.filter(spans)
    if only_requests:
        messages = messages.exclude(envelope=None)
    if last:
        from_the_end = Window(RowNumber(), partition_by="task_id", order_by="-turn_number")
        messages = messages.alias(place=from_the_end).filter(place__lte=last)
    for message in messages.select_related("sender").order_by("turn_number"):
        told[message.task_id].append(message)
    if waiting := [task for task in tasks if task.state == TaskState.SUBMITTED]:
        rows = HeldRequest.objects.filter(contract__in={task.contract_id for task in waiting})
        for held in rows.filter(task__in=waiting).order_by("created_at"):
            told[held.task_id].append(
                Message(id=held.id, turn_number=0, content=held.content, envelope=held.envelope)
            )
    return [
        Story(
            task,
            told[task.id],
            task.contract.max_turns - task.contract.current_turns,
            task.contract.expires_at,
        )
        for task in tasks
    ]


def _with(actor: Actor, agent_id: UUID) -> QuerySet[Task]:
    return Task.objects.filter(caller_id=actor.own_id, agent_id=agent_id).select_related("contract")
