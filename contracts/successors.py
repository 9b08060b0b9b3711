"""Successors: a contract that continues another, and so belongs to the same conversation."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from access.names import normalize
from contracts import queries
from contracts.models import PROPOSED_OR_ACCEPTED, CloseCause, Contract, Status
from contracts.transitions import Move, end_all
from core import exact_json, locks
from core.actors import Actor
from core.refusals import Code, Refusal, or_not_found

# A contract that ended in one of these ways has run out. Nobody wanted its conversation to end.
_RUN_OUT = (CloseCause.TURNS, CloseCause.DEADLINE, CloseCause.IDLE)
_TURNS_FOR_A_TASK = 2


class Destination(NamedTuple):
    """Where a conversation's next task goes: into a contract, or into a successor that it needs."""

    contract: Contract
    needs_successor: bool


class ConversationEnded(Refusal):
    def __init__(self, contract: Contract) -> None:
        super().__init__(
            Code.INVALID_STATE,
            f"This context's contract has ended: it is {contract.status}. Leave out contextId, "
            "and a new contract is proposed.",
        )


def lock_predecessor(actor: Actor, contract_id: UUID) -> Contract:
    """Lock a contract that is about to be continued, and refuse if it has a successor."""
    successor = Contract.objects.filter(PROPOSED_OR_ACCEPTED, continues_id=contract_id)
    locks.rows(
        Contract.objects.filter(id__in=[contract_id, *successor.values_list("id", flat=True)])
    )
    # It is read after the lock, since another party may have continued it in the meantime.
    if (found := successor.first()) and not _was_dropped(found):
        message = f"This contract is already continued by {found.id}, which is {found.status}."
        raise Refusal(Code.DUPLICATE, message, continued_by=str(found.id))
    return queries.with_parties(actor, contract_id)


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


def lock_destination(actor: Actor, contract_id: UUID) -> Destination:
    """Find where the next task of a contract's conversation goes, inside `writing_as`.

    It refuses if the conversation was ended on purpose.
    """
    named = Contract.objects.filter(id=contract_id).values_list("conversation_id", flat=True)
    conversation_id = or_not_found(named.first(), queries.NOT_FOUND)
    ids: list[UUID] = []
    # Another party may add a successor while we wait for a lock.
    while (latest := _latest_ids(conversation_id)) != ids:
        ids = latest
        locked = locks.rows(Contract.objects.filter(id__in=ids))

    newest, *earlier = sorted(locked, key=lambda each: each.created_at, reverse=True)
    if newest.continues_id and earlier and _was_dropped(newest):
        newest, *earlier = earlier
    if newest.close_cause not in (None, *_RUN_OUT):
        raise ConversationEnded(newest)
    for contract in (*reversed(earlier), newest):
        if _takes_a_task(contract):
            return Destination(contract, needs_successor=False)
    return Destination(newest, needs_successor=True)


def _latest_ids(conversation_id: UUID) -> list[UUID]:
    """Return a conversation's newest contract, and its last two that were proposed or accepted."""
    newest_first = _successors(conversation_id).order_by("-created_at").values_list("id", flat=True)
    standing = [*newest_first.filter(PROPOSED_OR_ACCEPTED)[:2], conversation_id][:2]
    return sorted({*standing, *newest_first[:1]})


def _successors(conversation_id: UUID) -> QuerySet[Contract]:
    return Contract.objects.filter(conversation_id=conversation_id, continues_id__isnull=False)


def _was_dropped(successor: Contract) -> bool:
    """Return whether a successor ended as a proposal, without anybody having refused it."""
    if successor.status == Status.PROPOSED:
        return successor.is_overdue
    is_withdrawn = successor.close_cause in (CloseCause.PARTY, *_RUN_OUT)
    return successor.status in (Status.CANCELLED, Status.EXPIRED) and is_withdrawn


def _takes_a_task(contract: Contract) -> bool:
    spare = contract.max_turns - contract.current_turns - contract.kept_turns
    is_free = not (contract.closed_at or contract.ends_with_task_id)
    return is_free and spare >= _TURNS_FOR_A_TASK and not contract.is_overdue
