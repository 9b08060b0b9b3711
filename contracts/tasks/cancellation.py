"""Cancelling a task, which only its caller may do. It uses no turn."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import DateTimeField, Func

from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts import queries
from contracts.models import OPEN_TASK, Contract, HeldRequest, Status, Task, TaskState
from contracts.tasks import snapshots
from contracts.transitions import Move, end_all, move
from core import db, locks
from core.actors import Actor
from core.refusals import Code, Refusal
from webhooks import feed
from webhooks.feed import EventName

_CLOCK = Func(function="clock_timestamp", output_field=DateTimeField())


class NotCancellable(Refusal):
    def __init__(self, state: str) -> None:
        super().__init__(Code.INVALID_STATE, f"This task has already ended: it is {state}.")


def cancel(actor: Actor, agent_id: UUID, task_id: UUID) -> snapshots.TaskSnapshot:
    with writing_as(actor):
        contract = queries.lock(actor, snapshots.own_task(actor, agent_id, task_id).contract_id)
        task = snapshots.own_task(actor, agent_id, task_id)  # Read it again under the lock.
        if task.has_ended or contract.is_overdue:
            raise NotCancellable(task.state if task.has_ended else TaskState.FAILED)
        locks.feeds(contract.party_ids)
        _cancel(actor, task, f"Cancelled by {actor.name}")
        if _is_unneeded_proposal(contract, actor.own_id):
            move(actor, contract, Move.CANCEL)
        return snapshots.snapshot_of(actor, snapshots.own_task(actor, agent_id, task_id))


def withdraw_held(actor: Actor, contract: Contract, request_ids: Collection[UUID]) -> None:
    """Erase the held requests of a revoked credential, and cancel the tasks that they began.

    The caller has locked the contract and its parties' feeds.
    """
    # They are read again, since the contract may have become active and posted them meanwhile.
    held = HeldRequest.objects.filter(id__in=request_ids)
    begun = list(Task.objects.filter(id__in=held.values("id")))
    held.delete()
    reason = db.call("revoked_reason")
    for task in begun:
        _cancel(actor, task, reason)
    if begun and _is_unneeded_proposal(contract, begun[0].caller_id):
        end_all(actor, [contract.id], Move.STOP, reason)


def _cancel(actor: Actor, task: Task, reason: str) -> None:
    Task.objects.filter(id=task.id).update(
        state=TaskState.CANCELLED, end_reason=reason, updated_at=_CLOCK
    )
    HeldRequest.objects.filter(contract_id=task.contract_id, task=task).delete()

    about: dict[str, Any] = {"contract_id": task.contract_id, "task_id": str(task.id)}
    trail.record(actor, Action.TASK_CANCELLED, agent_id=task.caller_id, via="bridge", **about)
    # The caller gets the event too, which ends its other waits for this task.
    was_held = task.state == TaskState.SUBMITTED
    notified = [task.caller_id] if was_held else [task.caller_id, task.agent_id]
    feed.publish(actor, EventName.TASK_CANCELLED, to=notified, cancelled_by=actor.name, **about)


def _is_unneeded_proposal(contract: Contract, caller_id: UUID) -> bool:
    others = Task.objects.filter(OPEN_TASK, agent__in=contract.party_ids, contract=contract)
    is_own_proposal = contract.status == Status.PROPOSED and contract.proposer_id == caller_id
    return is_own_proposal and contract.implied_at is not None and not others.exists()
