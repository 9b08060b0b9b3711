"""Holding a contract against the audit trail before it is signed.

The trail is sealed and the contract's tables are not. Without this, whoever can write to those
tables could have the platform sign a history of their own making.
"""

from audit.actions import Action
from audit.models import NOT_A_SEND, Entry
from contracts.models import Contract, Participant
from core.scopes import system_scope

_ENDINGS = (
    Action.CONTRACT_REJECTED,
    Action.CONTRACT_CANCELLED,
    Action.CONTRACT_CLOSED,
    Action.CONTRACT_EXPIRED,
)
_STORY = (Action.CONTRACT_PROPOSED, Action.CONTRACT_ACCEPTED, Action.MESSAGE_REDACTED, *_ENDINGS)


def first_difference(contract: Contract) -> str | None:
    """Which part is not as the trail has it. Call under the contract's lock."""
    # Before the trail, so that one which commits meanwhile is not taken for a forgery.
    redacted = contract.messages.exclude(redacted_at=None)
    redactions = list(redacted.values_list("turn_number", "redacted_by", "redaction_reason"))
    with system_scope():
        entries = Entry.objects.filter(contract_id=contract.id)
        story = list(entries.filter(NOT_A_SEND, action__in=_STORY))
        sends = entries.filter(action=Action.MESSAGE_SENT)
        turns = sends.count()
        links = list(sends.filter(details__turn=turns).values_list("details__hash", flat=True))

    def told(*actions: Action) -> list[Entry]:
        return [entry for entry in story if entry.action in actions]

    accepted = {
        seat.agent_id
        for seat in contract.participants.all()
        if seat.status == Participant.Answer.ACCEPTED
    }
    erased = [
        (entry.details.get("turn"), entry.actor_name, entry.details.get("reason"))
        for entry in told(Action.MESSAGE_REDACTED)
    ]
    proposals, endings = told(Action.CONTRACT_PROPOSED), told(*_ENDINGS)
    ending = [(contract.status, contract.close_reason)] if contract.closed_at else []
    agree = {
        "terms": [entry.details.get("terms_hash") for entry in proposals] == [contract.terms_hash],
        "answers": {e.actor_id for e in proposals + told(Action.CONTRACT_ACCEPTED)} == accepted,
        "messages": turns == contract.current_turns
        and (links or [contract.terms_hash]) == [contract.chain_head],
        "redactions": all(each in erased for each in redactions),
        "ending": [(e.details.get("status"), e.details.get("reason")) for e in endings] == ending,
    }
    return next((part for part, does in agree.items() if not does), None)
