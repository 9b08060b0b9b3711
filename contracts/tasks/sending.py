"""Sending a request, for every door. The transaction is in sql/34_task_requests.sql."""

import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

from access import storage_limit
from access.idempotency import Fingerprint
from access.write_gate import writing_as
from contracts import budgets, implied_contracts, lifecycle, schemas, shared_commits, successors
from contracts.messages import drafts
from contracts.models import Contract
from contracts.shared_commits import Call, Locks
from contracts.tasks import push_configs, queries, refusals
from contracts.tasks.requests import BRIDGE, Request
from core import db, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal
from webhooks import feed

# A caller's id for its message is passed on under a schema only if it can hold no sentence.
_PLAIN_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")


class Repeat(NamedTuple):
    """The ids of the earlier request that a request has repeated."""

    request_id: UUID
    task_id: UUID


class Accepted(NamedTuple):
    """A request as it was stored. Its turn is 0 if it is held."""

    task_id: UUID
    contract_id: UUID
    conversation_id: UUID
    content: str
    files: str | None
    extras: str | None
    envelope: str
    is_metadata_withheld: bool
    turn_number: int
    turns_remaining: int
    at: datetime


class _Envelope(NamedTuple):
    """A request's `a2a` field, and whether it leaves out what a schema has not checked."""

    text: str
    is_withheld: bool


class _Draft(NamedTuple):
    """A request's contract, if it has one yet, and its parts as checked against that."""

    envelope: _Envelope
    contract_id: UUID | None = None
    payload: drafts.Draft = drafts.Draft()
    fault: Refusal | None = None


async def send(actor: Actor, request: Request, fingerprint: Fingerprint) -> Accepted | Repeat:
    """Post a request, or hold it while its contract is only proposed."""
    if request.to.id == actor.id:
        raise refusals.calling_itself(actor, request)
    if request.task_id:
        contract_id = await _contract_of_task(actor, request, request.task_id)
        request = replace(request, contract_id=contract_id)
    if request.contract_id:
        checked, fault = await drafts.check(
            actor.own_id, request.contract_id, request.payload, is_any_data=request.via == BRIDGE
        )
        has_schema = not fault and await drafts.schema_of(actor.own_id, request.contract_id)
        envelope = _envelope(request, has_schema=bool(has_schema))
        draft = _Draft(envelope, request.contract_id, checked, fault)
        try:
            return await _send_into(actor, request, fingerprint, draft)
        except refusals.NoRoom:
            # A context names a whole conversation, and a signed request only one contract.
            if request.via != BRIDGE or request.task_id:
                raise
    return await db.in_thread(None, _send_with_setup, actor, request, fingerprint, None)


async def _send_into(
    actor: Actor, request: Request, fingerprint: Fingerprint, draft: _Draft
) -> Accepted | Repeat:
    if request.push_config is not None:
        return await db.in_thread(None, _send_with_setup, actor, request, fingerprint, draft)
    call = Call("send_request", "send_request.*", _arguments(actor, request, fingerprint, draft))
    locks = Locks(actor.own_id, draft.contract_id, request.task_id or request.parent_id)
    row = await shared_commits.write(call, locks)
    outcome = _outcome(actor, request, draft, row)
    feed.wake_from_loop(row["notified"] or ())
    return outcome


async def _contract_of_task(actor: Actor, request: Request, task_id: UUID) -> UUID:
    task = await queries.asked_of(actor, request.to.id, task_id)
    own = task.conversation_id if request.via == BRIDGE else task.contract_id
    if request.contract_id not in (None, task.contract_id, own):
        message = f"{refusals.field_names(request)[0]} is not that of this task, which is in {own}."
        raise Refusal(Code.VALIDATION_ERROR, message)
    return task.contract_id


def _send_with_setup(
    actor: Actor, request: Request, fingerprint: Fingerprint, draft: _Draft | None
) -> Accepted | Repeat:
    """Send a request that needs a contract or a push address, all in one transaction."""

    def attempt(draft: _Draft) -> db.Row:
        return db.call_rows("send_request", *_arguments(actor, request, fingerprint, draft))[0]

    with writing_as(actor):
        if draft:
            row = attempt(draft)
        else:
            going = request.contract_id and successors.lock_destination(request.contract_id)
            # The first try finds a repeat or any other refusal, before a contract is proposed.
            row = attempt(draft := _without_contract(request))
            if row["refusal"] == Code.NOT_FOUND:
                if going and not going.needs_successor:
                    draft = _checked(request, going.contract)
                else:
                    draft = _propose(actor, request, going.contract if going else None)
                row = attempt(draft)
        # A job records that its budget is spent, so this one refusal is raised after the commit.
        if row["refusal"] != Code.BUDGET_SPENT:
            outcome = _outcome(actor, request, draft, row)
            feed.wake(row["notified"] or ())
            if (config := request.push_config) is not None and isinstance(outcome, Accepted):
                push_configs.put_under_lock(actor, request.to.id, outcome.task_id, config)
                storage_limit.charge(actor, len(exact_json.dumps(config)))
            return outcome
    raise budgets.BudgetSpent(**json.loads(row["facts"]))


def _without_contract(request: Request) -> _Draft:
    """Return a draft with only the files' digests, which a repeat needs to drop their uploads."""
    digests = json.dumps([{"sha256": file["sha256"]} for file in request.files])
    return _Draft(_envelope(request, has_schema=False), payload=drafts.Draft(files=digests))


def _checked(request: Request, contract: Contract) -> _Draft:
    stored, dialect = contract.message_schema, contract.schema_dialect
    is_any_data = request.via == BRIDGE
    payload = drafts.read(request.payload, has_schema=bool(stored), is_any_data=is_any_data)
    if stored and dialect and payload.content:
        schemas.Schema.stored_as(stored, dialect).check(payload.content)
    return _Draft(_envelope(request, has_schema=bool(stored)), contract.id, payload)


def _propose(actor: Actor, request: Request, predecessor: Contract | None) -> _Draft:
    """Propose an implied contract for the request, and check its content against that."""
    if predecessor:
        fields: dict[str, Any] = {"continues": str(predecessor.id)}
    else:
        # The title never quotes the request, since titles reach webhooks.
        title = f"{'A2A request' if request.via == BRIDGE else 'Request'} from {actor.name}"
        fields = {"title": title, **request.terms, "invitees": [request.to.name]}
    try:
        contract, invitees = lifecycle.build_proposal(
            actor, fields, ends_with_task_id=request.parent_id and request.id
        )
        # The content is checked before any feed is locked, since a schema can take half a second.
        draft = _checked(request, contract)
        if request.terms and not predecessor:
            storage_limit.charge(actor, len(exact_json.dumps(request.terms)))
        implied_contracts.mark(contract)
        details = {"task_id": str(request.id)}
        if request.via:
            details["via"] = request.via
        else:
            contract.sole_task_id = request.id
        lifecycle.save_proposal(actor, contract, invitees, **details)
    except Refusal as refusal:
        if refusal.code in (Code.RATE_LIMITED, Code.MAX_CONTRACTS_REACHED):
            name = refusals.field_names(request)[0]
            cure = f"To use no new contract, send an earlier task's {name}."
            if predecessor:
                cure = "This context's contract has run out, and needs a successor."
            refusal.args = (f"{refusal} {cure}",)
        elif refusal.code is Code.PURGED:
            refusal.args = (f"{refusal} Leave out contextId, and a new contract is proposed.",)
        raise
    return draft


def _envelope(request: Request, *, has_schema: bool) -> _Envelope:
    given = passed = request.message_id, request.metadata
    if has_schema:
        passed = request.message_id if _PLAIN_ID.fullmatch(request.message_id or "") else None, None
    task_id = request.task_id or request.id
    fields = {"task_id": task_id, "message_id": passed[0], "metadata": passed[1]}
    is_withheld = passed != given or (has_schema and bool(request.extras))
    return _Envelope(exact_json.dumps(fields).decode(), is_withheld)


def _arguments(
    actor: Actor, request: Request, fingerprint: Fingerprint, draft: _Draft
) -> tuple[Any, ...]:
    envelope, is_withheld = draft.envelope
    options = request.to.id, request.expires_in_seconds, request.via, is_withheld
    return (
        actor.as_row(),
        fingerprint.as_row(),
        settings.A2A_MESSAGES_PER_HOUR,
        (*options, request.parent_id, *request.budget),
        draft.contract_id,
        request.id,
        request.task_id or request.id,
        draft.payload.content,
        draft.payload.files,
        draft.payload.extras,
        envelope,
    )


def _outcome(actor: Actor, request: Request, draft: _Draft, row: db.Row) -> Accepted | Repeat:
    """Read an `a2a.requested`, and raise its refusal if it has one."""
    if draft.fault and row["refusal"] == "BAD_DRAFT":
        raise draft.fault
    if row["refusal"]:
        raise refusals.of(actor, request, row["refusal"], json.loads(row["facts"] or "{}"))
    if row["earlier"]:
        return Repeat(*map(UUID, row["earlier"].split()))
    return Accepted(
        request.task_id or request.id,
        row["contract_id"],
        row["conversation_id"],
        draft.payload.content or "",
        row["files"],
        draft.payload.extras,
        *draft.envelope,
        turn_number=row["turn_number"],
        turns_remaining=row["turns_remaining"],
        at=row["at"],
    )
