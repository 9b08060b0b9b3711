"""`SendMessage` as a request for a task. A2A has no idempotency key, so `messageId` is one."""

from typing import Any

import orjson

from a2a.bridge.files import incoming
from access.credentials.callers import Caller
from access.idempotency import Fingerprint
from contracts.models import Message, Task, TaskState
from contracts.tasks import sending, snapshots
from contracts.tasks.requests import Request
from contracts.tasks.sending import Accepted, Repeat
from contracts.tasks.snapshots import TaskSnapshot
from core import db
from core.actors import Actor
from core.refusals import Code, Refusal

_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


async def send(caller: Caller, request: Request, last: int | None) -> TaskSnapshot:
    """Send a request, and return its task with at most the `last` latest messages."""
    try:
        outcome = await sending.send(caller.actor, request, _fingerprint(caller, request))
    except Refusal as refusal:
        raise incoming.explained(refusal, request.content) from None
    if isinstance(outcome, Accepted) and not request.task_id:
        return _new_snapshot(request, outcome)
    return await db.in_thread(None, _stored_snapshot, caller.actor, request, outcome, last)


def _fingerprint(caller: Caller, request: Request) -> Fingerprint:
    """Leave out the context and the task, since a repeat may name those that it has learned."""
    fingerprint = Fingerprint.of(
        caller.actor,
        nonce=caller.nonce,
        idempotency_key=request.message_id or "",
        endpoint=f"request {request.to.id}",
        body=_sorted_json(request.content),
    )
    # Of the extras, only the message's own count. The rest may hold a new trace id for each try.
    said = request.files, (request.extras or {}).get("message")
    more = [_sorted_json([request.metadata, request.push_config, *filter(None, said)])]
    if not (request.contract_id or request.task_id):
        more.append(_sorted_json(request.terms))
    return fingerprint.covering(*more)


def _sorted_json(value: Any) -> bytes:
    """Write JSON with sorted keys, since protobuf may order a repeat's keys differently."""
    return orjson.dumps(value, default=repr, option=_SORTED)


def _new_snapshot(request: Request, accepted: Accepted) -> TaskSnapshot:
    """Build a new task from what its request returned, which saves reading it."""
    turn = accepted.turn_number
    task = Task(
        id=request.id,
        contract_id=accepted.contract_id,
        conversation_id=accepted.conversation_id,
        agent_id=request.to.id,
        state=TaskState.WORKING if turn else TaskState.SUBMITTED,
        last_turn=turn,
        is_metadata_withheld=accepted.is_metadata_withheld,
        updated_at=accepted.at,
    )
    message = Message(
        id=request.id,
        contract_id=accepted.contract_id,
        turn_number=turn,
        content=accepted.content,
        files=accepted.files,
        extras=accepted.extras,
        envelope=accepted.envelope,
    )
    return TaskSnapshot(task, [message], accepted.turns_remaining)


def _stored_snapshot(
    actor: Actor, request: Request, outcome: Accepted | Repeat, last: int | None
) -> TaskSnapshot:
    snapshot = snapshots.get(actor, request.to.id, outcome.task_id, last=last)
    if isinstance(outcome, Repeat):
        _require_same_place(actor, request, outcome, snapshot.task)
    return snapshot


def _require_same_place(actor: Actor, repeat: Request, first: Repeat, task: Task) -> None:
    """Refuse a repeat unless it names the first request's task and context, or those it got."""
    began_task = first.request_id == task.id
    if repeat.task_id:
        is_same = repeat.task_id == task.id
    elif repeat.contract_id:
        is_same = began_task and snapshots.is_in_conversation(actor, task, repeat.contract_id)
    else:
        is_same = began_task and snapshots.began_its_contract(actor, task)
    if not is_same:
        raise Refusal(
            Code.IDEMPOTENCY_MISMATCH,
            f"messageId was used with another contextId or taskId, for the task {task.id} in the "
            f"context {task.conversation_id}. Give each new message a new id.",
        )
