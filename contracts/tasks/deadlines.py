"""Failing the tasks that are past their deadline, and lapsing the leases that have run out."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q
from django.db.models.functions import Now

from contracts.models import DUE_AT, OPEN_TASK, Task
from contracts.transitions import BATCH, expire_overdue
from core import db
from core.actors import Actor, Kind
from core.scopes import acting_as
from webhooks import feed


def apply_due(actor: Actor) -> None:
    """Apply what is due to the tasks that the actor can see. Reads and the sweep call this."""
    due = Task.objects.alias(due_at=DUE_AT).filter(OPEN_TASK, due_at__lte=Now())
    if actor.kind is Kind.AGENT:
        due = due.filter(Q(caller_id=actor.id) | Q(agent_id=actor.id))
    while True:
        with acting_as(actor):
            batch = list(due.values_list("id", "caller_id", "agent_id")[:BATCH])
        for task_id, *sides in batch:
            with acting_as(actor):
                db.call_rows("lock_task", actor.as_row(), task_id, select="id")
                feed.wake(sides)
        if len(batch) < BATCH:
            return


@contextmanager
def read_scope(actor: Actor) -> Iterator[None]:
    """Open a scope for reading tasks, in which none that is overdue shows as open."""
    expire_overdue(actor)
    apply_due(actor)
    with acting_as(actor):
        yield
