"""Successors: a contract that continues another, and so belongs to the same conversation."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from access.names import normalize
from contracts import queries
from contracts.models import OPEN, OVERDUE, PROPOSED_OR_ACCEPTED, CloseCause, Contract, Status
from contracts.transitions import Move, end_all
from core import exact_json, locks
from core.actors import Actor
from core.refusals import Code, Refusal, or_not_found

# A contract that ended in one of these ways has run out. Nobody wanted its conversation to end.
_RUN_OUT = (CloseCause.TURNS, CloseCause.DEADLINE, CloseCause.IDLE)
# These ended as proposals, without anybody having refused them.
_DROPPED = (Q(status=Status.PROPOSED) & OVERDUE) | Q(
    status__in=[Status.CANCELLED, Status.EXPIRED], close_cause__in=[CloseCause.PARTY, *_RUN_OUT]
)
_TURNS_FOR_A_TASK = 2


class Destination(NamedTuple):
    """Where a conversation's next task goes: into a contract, or into a successor that it needs."""

    contract: Contract
    needs_successor: bool


def lock_predecessor(actor: Actor, contract_id: UUID) -> Contract:
    """Lock a contract that is about to be continued, and refuse if it has a successor."""
    contract = queries.with_parties(actor, contract_id)
    later = queries.successors_after(contract.conversation_id, contract.created_at)
    standing = later.filter(PROPOSED_OR_ACCEPTED)
    _lock(contract, standing.filter(OPEN))
    if found := standing.exclude(_DROPPED).first():
        message = f"This contract is already continued by {found.id}, which is {found.status}."
        raise Refusal(Code.DUPLICATE, message, continued_by=str(found.id))
    return contract


def expire_overdue_successor(actor: Actor, contract: Contract) -> None:
    """Make way for a successor that is about to be saved. This may lock the parties' feeds."""
    proposed = Contract.objects.filter(continues_id=contract.continues_id, status=Status.PROPOSED)
    end_all(actor, proposed.values_list("id", flat=True), Move.EXPIRE)


def with_inherited_terms(
    actor: Actor, predecessor: Contract, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the values of a proposal, with the predecessor's for those that it does not give."""
    others = [
        each.agent.name for each in predecessor.participants.all() if each.agent_id != actor.id
    ]
    if "invitees" in given and set(map(normalize, given["invitees"])) != set(others):
        message = f"invitees must be the same parties as before, {', '.join(others)}, or left out."
        raise Refusal(Code.VALIDATION_ERROR, message)
    schema = predecessor.message_schema
    hours = (predecessor.expires_at - predecessor.created_at) / timedelta(hours=1)
    inherited = {
        "title": predecessor.title,
        "description": predecessor.description,
        "max_turns": min(predecessor.max_turns, settings.A2A_MAX_TURNS),
        "expires_in_hours": min(hours, settings.A2A_MAX_CONTRACT_HOURS),
        "message_schema": schema and exact_json.loads(schema.encode()),
        "invitees": others,
    }
    # A schema that is new takes no files unless it is told to, as in any other proposal.
    if schema or "message_schema" not in given:
        inherited["max_file_bytes"] = predecessor.max_file_bytes
    return inherited | dict(given)


def lock_conversation(contract_id: UUID) -> list[Contract]:
    """Lock a contract and the open ones of its conversation, and return these among others."""
    contract = _named(contract_id)
    return _lock(contract, queries.successors_after(contract.conversation_id).filter(OPEN))


def lock_destination(contract_id: UUID) -> Destination:
    """Find where the next task of a contract's conversation goes, inside `writing_as`.

    It refuses if the conversation was ended on purpose.
    """
    contract = _named(contract_id)
    successors = queries.successors_after(contract.conversation_id).reverse()
    kept = successors.exclude(_DROPPED)
    # A proposal that is overdue is locked too, since the next one has it expired.
    overdue = successors.filter(OVERDUE, status=Status.PROPOSED)
    locked = _lock(contract, kept[:2], overdue)
    first = next(each for each in locked if each.id == contract.conversation_id)
    newest, *earlier = [*kept[:2], first][:2]

    for each in (newest, *locked):
        # A person may close an older contract while the newest has run out.
        is_closed_since = (
            each.close_cause == CloseCause.PERSON and each.updated_at > newest.created_at
        )
        if is_closed_since or newest.close_cause not in (None, *_RUN_OUT):
            raise Refusal(
                Code.INVALID_STATE,
                f"This context's contract has ended: it is {each.status}. Leave out contextId, "
                "and a new contract is proposed.",
            )
    for each in (*earlier, newest):
        if _takes_a_task(each):
            return Destination(each, needs_successor=False)
    return Destination(newest, needs_successor=True)


def _named(contract_id: UUID) -> Contract:
    found = Contract.objects.filter(id=contract_id).only("conversation_id").first()
    return or_not_found(found, queries.NOT_FOUND)


def _lock(contract: Contract, *wanted: QuerySet[Contract]) -> list[Contract]:
    """Lock a contract, the first of its conversation, and the `wanted` ones.

    Whoever adds a successor holds the first one's lock, so a second look finds any that was added
    while we waited for it. That one's id may come before those that we hold, and waiting for it
    then could deadlock. So the locks are given up, and all are taken again in order.
    """

    def find() -> set[UUID]:
        return {id for rows in wanted for id in rows.values_list("id", flat=True)}

    ids = {contract.id, contract.conversation_id, *find()}
    before_locking = transaction.savepoint()
    while True:
        locked = locks.rows(Contract.objects.filter(id__in=ids))
        if not (added := find() - ids):
            return locked
        transaction.savepoint_rollback(before_locking)
        ids |= added


def _takes_a_task(contract: Contract) -> bool:
    spare = contract.max_turns - contract.current_turns - contract.kept_turns
    is_free = not (contract.closed_at or contract.ends_with_task_id)
    return is_free and spare >= _TURNS_FOR_A_TASK and not contract.is_overdue
