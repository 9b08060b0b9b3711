"""The addresses to which a caller has a task's status pushed."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from access.write_gate import writing_as
from contracts import queries
from contracts.models import IN_PROGRESS_STATES, OPEN_TASK, Task
from contracts.tasks import snapshots
from contracts.tasks.queries import NoSuchTask
from core import db, locks
from core.actors import Actor
from core.scopes import acting_as, system_scope
from webhooks import push, subscriptions
from webhooks.models import Delivery, Webhook

KEPT_AFTER_THE_END = timedelta(hours=1)


def put(actor: Actor, agent_id: UUID, task_id: UUID, fields: Mapping[str, Any]) -> push.Config:
    with writing_as(actor):
        # With this lock, any change of the task is either seen below or pushed to the new address.
        queries.lock(actor, snapshots.own_task(actor, agent_id, task_id).contract_id)
        return put_under_lock(actor, agent_id, task_id, fields)


def put_under_lock(
    actor: Actor, agent_id: UUID, task_id: UUID, fields: Mapping[str, Any]
) -> push.Config:
    """Do what `put` does, inside a write that has already locked the task's contract."""
    task = snapshots.own_task(actor, agent_id, task_id)
    webhook = push.put(actor, task_id, fields)
    if task.state not in IN_PROGRESS_STATES:
        # The task was answered before the address was added, so its status is pushed now.
        state = task.finer_state or task.state
        db.call("push", task.id, task.conversation_id, state, task.updated_at, webhook.id)
    return push.shown(task_id, webhook)


def of_task(actor: Actor, agent_id: UUID, task_id: UUID) -> list[push.Config]:
    with acting_as(actor):
        snapshots.own_task(actor, agent_id, task_id)
        return [push.shown(task_id, webhook) for webhook in push.of_task(task_id)]


def get(actor: Actor, agent_id: UUID, task_id: UUID, config_id: str) -> push.Config:
    for config in of_task(actor, agent_id, task_id):
        if config.id == config_id:
            return config
    raise NoSuchTask("This task has no such push config.")


def remove(actor: Actor, agent_id: UUID, task_id: UUID, config_id: str) -> None:
    """Remove a push config. Removing one that does not exist does nothing."""
    with writing_as(actor):
        snapshots.own_task(actor, agent_id, task_id)
        for webhook in locks.rows(push.of_task(task_id)):
            if webhook.config_id == config_id:
                subscriptions.discard(actor, webhook)


def prune() -> None:
    """Delete the addresses, with their credentials, of ended tasks that have nothing to push."""
    ended = Task.objects.filter(~OPEN_TASK, updated_at__lt=Now() - KEPT_AFTER_THE_END)
    pending = Delivery.objects.filter(webhook=OuterRef("id"), status=Delivery.Status.PENDING)
    with system_scope():
        spent = Webhook.objects.filter(
            Exists(ended.filter(id=OuterRef("task_id"))), ~Exists(pending), task_id__isnull=False
        )
        # This waits for no lock, so it cannot deadlock with a revocation that removes them too.
        ids = [each.id for each in locks.rows(spent.only("id"), skip_locked=True)]
        Webhook.objects.filter(id__in=ids).delete()
