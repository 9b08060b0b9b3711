"""Asking an agent for something, which starts a task or continues one. See sql/35_tasks.sql."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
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
    """Protobuf writes an object's keys in any order, so a repeat may have them in another."""
    return orjson.dumps(value, default=repr, option=_SORTED)


class Addressee(NamedTuple):
    id: UUID
    name: str


@dataclass(frozen=True, slots=True)
class Request:
    to: Addressee
    message_id: str  # the caller's own name for it, by which a repeat is known
    content: Any
    nonce: str
    metadata: Mapping[str, Any] | None = None
    contract_id: UUID | None = None
    task_id: UUID | None = None
    terms: Mapping[str, Any] = field(default_factory=dict)  # for a contract, if it names none
    push_config: Mapping[str, Any] | None = None
    id: UUID = field(default_factory=uuid4)

    @property
    def envelope(self) -> str:
        task_id = self.task_id or self.id
        fields = {"task_id": task_id, "message_id": self.message_id, "metadata": self.metadata}
        return exact_json.dumps(fields).decode()

    def fingerprint(self, actor: Actor) -> Fingerprint:
        """It leaves out the context and the task, which a repeat may have learned since."""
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


class _Requested(NamedTuple):
    """The SQL type `a2a.requested`."""

    refusal: str | None
    facts: str | None
    earlier: str | None
    notified: list[UUID] | None
    turn_number: int
    turns_remaining: int
    at: datetime
    expires_at: datetime


class _Stored(NamedTuple):
    """A request whose task has to be read: it went on with that task, or it has been repeated."""

    request_id: UUID
    task_id: UUID


async def send(actor: Actor, request: Request, *, last: int | None = None) -> TaskSnapshot:
    """The request's task, with its `last` so many messages.

    The request is posted, or held while its contract is only proposed.
    """
    if request.to.id == actor.id:
        message = f"{actor.name} cannot call itself. Use the token of the agent that is asking."
        raise Refusal(Code.VALIDATION_ERROR, message)
    contract_id, text, fault = request.contract_id, None, None
    if request.task_id:
        contract_id = await db.in_thread(None, _contract_of_task, actor, request, request.task_id)
    if contract_id:
        draft, fault = await sending.check_draft(actor, contract_id, {"content": request.content})
        text = draft.content

    if contract_id and request.push_config is None:
        arguments = _arguments(actor, contract_id, request, text)
        requested = _Requested(**(await async_db.call_rows("send_request", **arguments))[0])
        outcome = _outcome(actor, contract_id, request, text, requested, fault)
        feed.wake_from_loop(_with_news(actor, request, requested))
    else:
        outcome = await db.in_thread(None, _in_steps, actor, contract_id, request, text, fault)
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
    """A repeat names the task and context that the first request named, or those that it got."""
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


def _in_steps(
    actor: Actor,
    contract_id: UUID | None,
    request: Request,
    text: str | None,
    fault: Refusal | None,
) -> TaskSnapshot | _Stored:
    """A request that needs a new contract or a push address, all in one transaction."""
    with writing_as(actor):
        requested = _send_in_transaction(actor, contract_id, request, text)
        # A repeat, and any other refusal, outranks the proposal.
        if contract_id is None and requested.refusal == Code.NOT_FOUND:
            contract_id, text = _propose(actor, request)
            requested = _send_in_transaction(actor, contract_id, request, text)
        outcome = _outcome(actor, contract_id, request, text, requested, fault)
        feed.wake(_with_news(actor, request, requested))
        if request.push_config is not None and not requested.earlier:
            push_configs.put_under_lock(
                actor, request.to.id, request.task_id or request.id, request.push_config
            )
            storage_limit.charge(actor, len(exact_json.dumps(request.push_config)))
    return outcome


def _propose(actor: Actor, request: Request) -> tuple[UUID, str | None]:
    """A contract for the request, and the request's checked text."""
    # Never the request's text, since a title reaches webhooks.
    terms = {
        "title": f"A2A request from {actor.name}",
        **request.terms,
        "invitees": [request.to.name],
    }
    try:
        contract, invitees = lifecycle.build_proposal(actor, terms)
        # Before any feed is held, since a costly schema can take half a second.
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
    return contract.id, text


def _send_in_transaction(
    actor: Actor, contract_id: UUID | None, request: Request, text: str | None
) -> _Requested:
    [row] = db.call_rows("send_request", **_arguments(actor, contract_id, request, text))
    return _Requested(**row)


def _arguments(
    actor: Actor, contract_id: UUID | None, request: Request, text: str | None
) -> dict[str, Any]:
    return {
        "actor": actor.as_row(),
        "fingerprint": request.fingerprint(actor).as_row(),
        "default_per_hour": settings.A2A_MESSAGES_PER_HOUR,
        "addressee": request.to.id,
        "contract_id": contract_id,
        "id": request.id,
        "task_id": request.task_id or request.id,
        "content": text,
        "envelope": request.envelope,
    }


def _with_news(actor: Actor, request: Request, requested: _Requested) -> list[UUID]:
    """When a task goes on, the caller's own feed gains nothing, but its other streams have news."""
    return [*(requested.notified or ()), *([actor.own_id] if request.task_id else ())]


def _outcome(
    actor: Actor,
    contract_id: UUID | None,
    request: Request,
    text: str | None,
    requested: _Requested,
    fault: Refusal | None,
) -> TaskSnapshot | _Stored:
    """A new task's snapshot needs no reading."""
    if fault and requested.refusal == "BAD_DRAFT":
        raise fault
    if requested.refusal:
        raise _refusal(actor, request, requested.refusal, json.loads(requested.facts or "{}"))
    if requested.earlier:
        return _Stored(*map(UUID, requested.earlier.split()))
    if request.task_id:
        return _Stored(request.id, request.task_id)
    turn = requested.turn_number
    task = Task(
        id=request.id,
        contract_id=contract_id,
        agent_id=request.to.id,
        state=TaskState.WORKING if turn else TaskState.SUBMITTED,
        last_turn=turn,
        updated_at=requested.at,
    )
    message = Message(
        id=request.id, turn_number=turn, content=text or "", envelope=request.envelope
    )
    return TaskSnapshot(task, [message], requested.turns_remaining, requested.expires_at)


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
