"""A caller gives up one of its tasks. That uses no turn."""

from typing import Any
from uuid import UUID

from django.db.models import DateTimeField, Func

from access.writes import writing_as
from audit import trail
from audit.actions import Action
from contracts import reading, tasks
from contracts.models import OPEN_TASK, Contract, HeldRequest, Status, Task, TaskState
from contracts.transitions import Move, move
from core import db
from core.actors import Actor
from core.refusals import Code, Refusal
from webhooks import feed
from webhooks.feed import EventName

_CLOCK = Func(function="clock_timestamp", output_field=DateTimeField())


class NotCancellable(Refusal):
    def __init__(self, state: str) -> None:
        super().__init__(Code.INVALID_STATE, f"This task has already ended: it is {state}.")


def cancel(actor: Actor, agent_id: UUID, task_id: UUID) -> tasks.Story:
    with writing_as(actor):
        contract = reading.lock(actor, tasks.own(actor, agent_id, task_id).contract_id)
        task = tasks.own(actor, agent_id, task_id)  # again, now that it cannot change
        if task.has_ended or contract.is_overdue:
            raise NotCancellable(task.state if task.has_ended else TaskState.FAILED)
        was_held = task.state == TaskState.SUBMITTED
        Task.objects.filter(id=task_id).update(
            state=TaskState.CANCELLED, end_reason=f"Cancelled by {actor.name}", updated_at=_CLOCK
        )
        HeldRequest.objects.filter(contract=contract, task=task).delete()

        about: dict[str, Any] = {"contract_id": contract.id, "task_id": str(task_id)}
        trail.record(actor, Action.TASK_CANCELLED, via="bridge", **about)
        db.call("lock_feeds", contract.party_ids)
        # The caller hears too, which ends its other waits for this task.
        told = [actor.own_id] if was_held else [actor.own_id, agent_id]
        feed.publish(actor, EventName.TASK_CANCELLED, to=told, cancelled_by=actor.name, **about)
        if _has_lost_its_purpose(actor, contract):
            move(actor, contract, Move.CANCEL)
        return tasks.story_of(actor, tasks.own(actor, agent_id, task_id))


def _has_lost_its_purpose(actor: Actor, contract: Contract) -> bool:
    others = Task.objects.filter(OPEN_TASK, agent__in=contract.party_ids, contract=contract)
    is_own_proposal = contract.status == Status.PROPOSED and contract.proposer_id == actor.id
    return is_own_proposal and contract.implied_at is not None and not others.exists()
