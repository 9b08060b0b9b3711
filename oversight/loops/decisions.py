"""A possible loop as a person sees it, and their two answers: cancel its tasks, or dismiss it.

An answer settles the loop only for that person's agents, so one team cannot hide it from another.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from math import inf
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from access import agents
from access.models import Agent
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts.jobs import stopping
from contracts.models import OPEN_TASK, Task
from core import background, locks
from core.actors import Actor, Kind
from core.refusals import or_not_found
from core.scopes import acting_as, system_scope
from oversight.loops import detection, scanning
from oversight.models import Loop

MAX_LISTED = 100
QUIET_SECONDS = 0.5
MAX_CATCH_SECONDS = 3
REASON = "Cancelled as part of a possible loop"
_NOT_FOUND = "There is no such loop, or none of your agents is in it."


@dataclass(frozen=True, slots=True)
class LoopSummary:
    loop: Loop
    # These are the ring's agents in order. One that the reader's agents do not talk to is None.
    ring: list[Agent | None]
    own_ids: set[UUID]

    @property
    def is_settled(self) -> bool:
        return self.own_ids <= set(self.loop.settled_ids)

    @property
    def is_dismissed(self) -> bool:
        return self.own_ids <= set(self.loop.dismissed_ids)

    @property
    def is_being_cancelled(self) -> bool:
        return bool(self.loop.cancelling_until and self.loop.cancelling_until > timezone.now())

    @property
    def ring_text(self) -> str:
        names = [each.name if each else "another agent" for each in self.ring]
        return " → ".join([*names, names[0]])


@dataclass(frozen=True, slots=True)
class OpenTasks:
    listed: list[Task]  # the latest of those that the reader's agents are a side of
    own: int
    others: int


def unsettled(actor: Actor, limit: int) -> list[LoopSummary]:
    """Return the loops that wait for the actor's answer. Call this in the actor's scope."""
    recent = Loop.objects.filter(last_seen_at__gt=timezone.now() - scanning.MAX_AGE)
    found = _summaries(actor, list(recent.order_by("-last_seen_at")))
    return [each for each in found if not each.is_settled][:limit]


def get(actor: Actor, loop_id: UUID) -> LoopSummary:
    with acting_as(actor):
        loop = or_not_found(Loop.objects.filter(id=loop_id).first(), _NOT_FOUND)
        return _summaries(actor, [loop])[0]


def open_tasks(actor: Actor, loop: Loop) -> OpenTasks:
    ids = _open_ids(loop)
    tasks = Task.objects.filter(id__in=ids).select_related("caller", "agent")
    with acting_as(actor):
        listed, own = list(tasks.order_by("-created_at")[:MAX_LISTED]), tasks.count()
    return OpenTasks(listed, own, len(ids) - own)


def dismiss(actor: Actor, loop_id: UUID) -> None:
    """Say that it is no loop. The ring is not shown again until it has been quiet for a day."""
    with acting_as(actor):
        loop, own_ids = _settle(actor, loop_id, Action.LOOP_DISMISSED)
        loop.dismissed_ids = list({*loop.dismissed_ids, *own_ids})
        loop.save()


def cancel(actor: Actor, loop_id: UUID, kept_ids: Collection[UUID] = ()) -> int:
    """Cancel the loop's open tasks that the actor's agents are a side of, and return how many.

    A running loop has moved on by then, so `keep_cancelling` takes over for a while.
    """
    with acting_as(actor):
        loop, _ = _settle(actor, loop_id, Action.LOOP_CANCELLED)
        period = timedelta(seconds=settings.A2A_LOOP_CANCEL_SECONDS)
        loop.cancelling_until, loop.cancelled_by_id = timezone.now() + period, actor.own_id
        loop.kept_task_ids = list(kept_ids)
        loop.save()
    return _catch(actor, loop)


def keep_cancelling() -> None:
    """Cancel what has joined the loops that people have just cancelled, in those people's names."""
    due = Loop.objects.filter(cancelling_until__gt=timezone.now()).select_related("cancelled_by")
    with system_scope():
        loops = list(due)
    for loop in loops:
        if (person := loop.cancelled_by) and person.is_active:
            actor = Actor(Kind.OPERATOR, person.name, person.id, is_admin=person.is_admin)
            background.run(f"Cancelling the loop {loop.id}", partial(_catch, actor, loop))


def _catch(actor: Actor, loop: Loop) -> int:
    """Cancel the loop's tasks again and again, until no new one comes. Return how many there were.

    A quick agent passes a task on before it hears that this was cancelled, so one try is too few.
    """
    started = found_at = time.monotonic()
    total = number = _cancel_open(actor, loop)
    while total and (now := time.monotonic()) < started + MAX_CATCH_SECONDS:
        if number:
            found_at = now
        if now >= found_at + QUIET_SECONDS:
            break
        total += (number := _cancel_open(actor, loop))
    return total


def _cancel_open(actor: Actor, loop: Loop) -> int:
    with writing_as(actor):
        # The person's agents can neither claim nor open a task between the search and the end.
        locks.agents(*_own_ids(actor, loop.agent_ids))
        wanted = Task.objects.filter(OPEN_TASK, id__in=_open_ids(loop))
        if ids := list(wanted.exclude(id__in=loop.kept_task_ids).values_list("id", flat=True)):
            stopping.cancel_tasks(actor, ids, REASON)
    return len(ids)


def _own_ids(actor: Actor, among: Collection[UUID]) -> set[UUID]:
    return set(agents.controlled_by(actor).filter(id__in=among).values_list("id", flat=True))


def _open_ids(loop: Loop) -> list[UUID]:
    return [hop.id for hop in scanning.tasks_of(loop) if hop.ended == inf]


def _settle(actor: Actor, loop_id: UUID, action: Action) -> tuple[Loop, set[UUID]]:
    loop = or_not_found(locks.row(Loop.objects.filter(id=loop_id)), _NOT_FOUND)
    own_ids = _own_ids(actor, loop.agent_ids)
    loop.settled_ids = list({*loop.settled_ids, *own_ids})
    trail.record(actor, action, loop_id=str(loop.id))
    return loop, own_ids


def _summaries(actor: Actor, loops: Sequence[Loop]) -> list[LoopSummary]:
    if not loops:
        return []
    ids = {agent_id for loop in loops for agent_id in loop.agent_ids}
    own = _own_ids(actor, ids)
    by_id, summaries = Agent.objects.in_bulk(ids), []
    for loop in loops:
        pairs = detection.pairs_of(tuple(loop.agent_ids))
        named = {side for pair in pairs if own.intersection(pair) for side in pair}
        ring = [by_id[each] if each in named else None for each in loop.agent_ids]
        # It reads from the first of the reader's own agents, by name.
        mine = [(each.name, place) for place, each in enumerate(ring) if each and each.id in own]
        _, first = min(mine, default=("", 0))
        own_ids = own.intersection(loop.agent_ids)
        summaries.append(LoopSummary(loop, [*ring[first:], *ring[:first]], own_ids))
    return summaries
