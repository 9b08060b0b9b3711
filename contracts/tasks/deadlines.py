"""Applying what is due to tasks: cancellations from above, deadlines and the ends of leases."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from contracts.models import DUE_AT, OPEN_TASK, Cancellation, CloseCause, Task
from contracts.transitions import BATCH, expire_overdue
from core import db
from core.actors import SYSTEM, Actor, Kind
from core.scopes import acting_as
from webhooks import feed

CANCEL_BATCH = 50  # One transaction cancels this many tasks, while it locks their sides' feeds.


def apply_due(actor: Actor) -> None:
    """Apply what is due to the tasks that the actor can see. Reads and the sweep call this."""
    due = Task.objects.alias(due_at=DUE_AT).filter(OPEN_TASK, due_at__lte=Now())
    if actor.kind is Kind.AGENT:
        due = due.filter(Q(caller_id=actor.id) | Q(agent_id=actor.id))
    while True:
        with acting_as(actor):
            pending = dict(unfinished_cancellations()[:BATCH])
            batch = list(due.values_list("id", "caller_id", "agent_id")[:BATCH])
        if pending:
            cancel_beneath(actor, pending)
        for task_id, *sides in batch:
            with acting_as(actor):
                db.call_rows("lock_task", actor.as_row(), task_id, select="id")
                feed.wake(sides)
        if len(batch) < BATCH:
            return


def unfinished_cancellations() -> "QuerySet[Cancellation, tuple[UUID, UUID]]":
    """Select the id of each, and that of its job."""
    return Cancellation.objects.filter(is_finished=False).values_list("id", "job_id")


def cancel_beneath(actor: Actor, cancellations: Mapping[UUID, UUID]) -> None:
    """End the open tasks that these cancellations apply to, as far as the actor can see them."""
    beneath = Task.objects.filter(
        OPEN_TASK, job_id__in=set(cancellations.values()), lineage__overlap=list(cancellations)
    )
    with acting_as(actor):
        ids = list(beneath.order_by("depth").values_list("id", flat=True))
    platform = replace(SYSTEM, request_id=actor.request_id).as_row()
    for start in range(0, len(ids), CANCEL_BATCH):
        with acting_as(actor):
            batch = ids[start : start + CANCEL_BATCH]
            feed.wake(db.call("cancel_tasks", platform, batch, None, CloseCause.IDLE.value))


@contextmanager
def read_scope(actor: Actor) -> Iterator[None]:
    """Open a scope for reading tasks, in which none that is overdue shows as open."""
    expire_overdue(actor)
    apply_due(actor)
    with acting_as(actor):
        yield
