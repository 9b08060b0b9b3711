"""Asking an agent for something, which starts a task or continues one. See sql/35_tasks.sql."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID, uuid4

import orjson
from django.conf import settings

from access import storage_limit
from access.idempotency import Fingerprint
from access.write_gate import writing_as
from contracts import implied_contracts, lifecycle, schemas
from contracts.messages import sending
from contracts.models import Message, Task, TaskState
from contracts.tasks import push_configs, snapshots
from contracts.tasks.snapshots import TaskSnapshot
from core import async_db, db, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import acting_as
from webhooks import feed

_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


def _sorted_json(value: Any) -> bytes:
    """Write JSON with sorted keys, since protobuf may order a repeat's keys differently."""
    return orjson.dumps(value, default=repr, option=_SORTED)


class Addressee(NamedTuple):
    id: UUID
    name: str


@dataclass(frozen=True, slots=True)
class Request:
    to: Addressee
    message_id: str  # This is the caller's own id for the message, and its idempotency key.
    content: Any
    nonce: str
    metadata: Mapping[str, Any] | None = None
    contract_id: UUID | None = None
    task_id: UUID | None = None
    terms: Mapping[str, Any] = field(default_factory=dict)  # They are for an implied contract.
    push_config: Mapping[str, Any] | None = None
    id: UUID = field(default_factory=uuid4)

    @property
    def envelope(self) -> str:
        task_id = self.task_id or self.id
        fields = {"task_id": task_id, "message_id": self.message_id, "metadata": self.metadata}
        return exact_json.dumps(fields).decode()

    def fingerprint(self, actor: Actor) -> Fingerprint:
        """Leave out the context and the task, since a repeat may name those that it has learned."""
        fingerprint = Fingerprint.of(
            actor,
            nonce=self.nonce,
            idempotency_key=self.message_id,
            endpoint=f"request {self.to.id}",
            body=_sorted_json(self.content),
        )
        more = [_sorted_json([self.metadata, self.push_config])]
        if not (self.contract_id or self.task_id):
            more.append(_sorted_json(self.terms))
        return fingerprint.covering(*more)


class _Stored(NamedTuple):
    """The ids of a request whose task must be read, because it continues one or is a repeat."""

    request_id: UUID
    task_id: UUID


class _Draft(NamedTuple):
    """A request's contract, if it has one yet, and its content as checked against that."""

    contract_id: UUID | None
    content: str | None = None
    fault: Refusal | None = None


async def send(actor: Actor, request: Request, *, last: int | None = None) -> TaskSnapshot:
    """Post a request, or hold it while its contract is only proposed.

    Return its task, with at most the `last` latest messages.
    """
    if request.to.id == actor.id:
        message = f"{actor.name} cannot call itself. Use the token of the agent that is asking."
        raise Refusal(Code.VALIDATION_ERROR, message)
    contract_id, draft = request.contract_id, _Draft(None)
    if request.task_id:
        contract_id = await db.in_thread(None, _contract_of_task, actor, request, request.task_id)
    if contract_id:
        checked, fault = await sending.check_draft(actor, contract_id, {"content": request.content})
        draft = _Draft(contract_id, checked.content, fault)

    if contract_id and request.push_config is None:
        [row] = await async_db.call_rows("send_request", **_arguments(actor, request, draft))
        outcome = _outcome(actor, request, draft, row)
        feed.wake_from_loop(_to_wake(actor, request, row))
    else:
        outcome = await db.in_thread(None, _send_with_setup, actor, request, draft)
    if isinstance(outcome, TaskSnapshot):
        return outcome
    return await db.in_thread(None, _stored_snapshot, actor, request, outcome, last)


def _stored_snapshot(
    actor: Actor, request: Request, stored: _Stored, last: int | None
) -> TaskSnapshot:
    snapshot = snapshots.get(actor, request.to.id, stored.task_id, last=last)
    if stored.request_id != request.id:
        _require_same_place(actor, request, stored, snapshot.task)
    return snapshot


def _require_same_place(actor: Actor, repeat: Request, first: _Stored, task: Task) -> None:
    """Refuse a repeat unless it names the first request's task and context, or those it got."""
    began_task = first.request_id == task.id
    if repeat.task_id:
        is_same = repeat.task_id == task.id
    elif repeat.contract_id:
        is_same = began_task and repeat.contract_id == task.contract_id
    else:
        is_same = began_task and _began_its_contract(actor, task)
    if not is_same:
        raise Refusal(
            Code.IDEMPOTENCY_MISMATCH,
            f"messageId was used with another contextId or taskId, for the task {task.id} in the "
            f"context {task.contract_id}. Give each new message a new id.",
        )


def _began_its_contract(actor: Actor, task: Task) -> bool:
    if task.contract.implied_at is None or task.contract.proposer_id != actor.id:
        return False
    others = Task.objects.filter(agent=task.agent_id, caller=task.caller_id, contract=task.contract)
    with acting_as(actor):
        return not others.filter(created_at__lt=task.created_at).exists()


def _contract_of_task(actor: Actor, request: Request, task_id: UUID) -> UUID:
    with acting_as(actor):
        contract_id: UUID = snapshots.own_task(actor, request.to.id, task_id).contract_id
    if request.contract_id not in (None, contract_id):
        message = f"contextId is not that of this task, which is in {contract_id}."
        raise Refusal(Code.VALIDATION_ERROR, message)
    return contract_id


def _send_with_setup(actor: Actor, request: Request, draft: _Draft) -> TaskSnapshot | _Stored:
    """Send a request that needs a new contract or a push address, all in one transaction."""
    with writing_as(actor):
        # The first try finds a repeat or any other refusal, before a contract is proposed.
        [row] = db.call_rows("send_request", **_arguments(actor, request, draft))
        if draft.contract_id is None and row["refusal"] == Code.NOT_FOUND:
            draft = _propose(actor, request)
            [row] = db.call_rows("send_request", **_arguments(actor, request, draft))
        outcome = _outcome(actor, request, draft, row)
        feed.wake(_to_wake(actor, request, row))
        if request.push_config is not None and not row["earlier"]:
            push_configs.put_under_lock(
                actor, request.to.id, request.task_id or request.id, request.push_config
            )
            storage_limit.charge(actor, len(exact_json.dumps(request.push_config)))
    return outcome


def _propose(actor: Actor, request: Request) -> _Draft:
    """Propose an implied contract for the request, and check its content against that."""
    # The title never quotes the request, since titles reach webhooks.
    terms = {
        "title": f"A2A request from {actor.name}",
        **request.terms,
        "invitees": [request.to.name],
    }
    try:
        contract, invitees = lifecycle.build_proposal(actor, terms)
        # The content is checked before any feed is locked, since a schema can take half a second.
        stored, dialect = contract.message_schema, contract.schema_dialect
        text = sending.read_draft({"content": request.content}).content
        if stored and dialect and text:
            schemas.Schema.stored_as(stored, dialect).check(text)
        if request.terms:
            storage_limit.charge(actor, len(exact_json.dumps(request.terms)))
        implied_contracts.mark(contract)
        lifecycle.save_proposal(actor, contract, invitees, via="bridge", task_id=str(request.id))
    except Refusal as refusal:
        if refusal.code in (Code.RATE_LIMITED, Code.MAX_CONTRACTS_REACHED):
            refusal.args = (f"{refusal} To use no new contract, send an earlier task's contextId.",)
        raise
    return _Draft(contract.id, text)


def _arguments(actor: Actor, request: Request, draft: _Draft) -> dict[str, Any]:
    return {
        "actor": actor.as_row(),
        "fingerprint": request.fingerprint(actor).as_row(),
        "default_per_hour": settings.A2A_MESSAGES_PER_HOUR,
        "addressee": request.to.id,
        "contract_id": draft.contract_id,
        "id": request.id,
        "task_id": request.task_id or request.id,
        "content": draft.content,
        "envelope": request.envelope,
    }


def _to_wake(actor: Actor, request: Request, row: db.Row) -> list[UUID]:
    """Return whom to wake. That includes a caller who continues a task, for its other streams."""
    return [*(row["notified"] or ()), *([actor.own_id] if request.task_id else ())]


def _outcome(actor: Actor, request: Request, draft: _Draft, row: db.Row) -> TaskSnapshot | _Stored:
    """Read an `a2a.requested`: raise its refusal, or return a new task or the ids of an old one."""
    if draft.fault and row["refusal"] == "BAD_DRAFT":
        raise draft.fault
    if row["refusal"]:
        raise _refusal(actor, request, row["refusal"], json.loads(row["facts"] or "{}"))
    if row["earlier"]:
        return _Stored(*map(UUID, row["earlier"].split()))
    if request.task_id:
        return _Stored(request.id, request.task_id)
    turn = row["turn_number"]
    task = Task(
        id=request.id,
        contract_id=draft.contract_id,
        agent_id=request.to.id,
        state=TaskState.WORKING if turn else TaskState.SUBMITTED,
        last_turn=turn,
        updated_at=row["at"],
    )
    message = Message(
        id=request.id, turn_number=turn, content=draft.content or "", envelope=request.envelope
    )
    return TaskSnapshot(task, [message], row["turns_remaining"], row["expires_at"])


def _refusal(actor: Actor, request: Request, code: str, facts: dict[str, Any]) -> Refusal:
    ids = "taskId and contextId" if request.task_id else "contextId"
    anew = f"Leave out {ids}, and a new contract is proposed."
    match code:
        case Code.NOT_FOUND:
            message = f"contextId names no contract that you have with this agent. {anew}"
            return Refusal(Code.NOT_FOUND, message)
        case Code.INVALID_STATE:
            message = f"This context's contract has ended: it is {facts['state']}. {anew}"
            return Refusal(Code.INVALID_STATE, message)
        case Code.MAX_TURNS:
            cure = anew if request.contract_id or request.task_id else "Raise max_turns."
            message = f"A request needs two free turns of its contract, one for the answer. {cure}"
            return Refusal(Code.MAX_TURNS, message)
        case "TASK_ENDED":
            message = (
                f"This task has ended: it is {facts['state']}. Leave out taskId for a new one."
            )
            return Refusal(Code.INVALID_STATE, message)
        case Code.IDEMPOTENCY_MISMATCH:
            message = (
                "messageId was used with other parts, metadata, contract terms or push config. "
                "Give each new message a new id."
            )
            return Refusal(Code.IDEMPOTENCY_MISMATCH, message)
        case _:
            return sending.refusal_of(actor, code, facts)
