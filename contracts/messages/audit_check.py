"""Comparing a contract with the audit trail before its transcript is signed.

The trail is sealed and the contract's tables are not. Without this, whoever can write to those
tables could have the platform sign a history of their own making.
"""

from audit.actions import Action
from audit.models import NOT_A_SEND, Entry
from contracts.messages import task_endings
from contracts.models import Contract, Participant
from core.scopes import system_scope

_ENDINGS = (
    Action.CONTRACT_REJECTED,
    Action.CONTRACT_CANCELLED,
    Action.CONTRACT_CLOSED,
    Action.CONTRACT_EXPIRED,
)
_HISTORY = (Action.CONTRACT_PROPOSED, Action.CONTRACT_ACCEPTED, Action.MESSAGE_REDACTED, *_ENDINGS)


def first_difference(contract: Contract, ended: task_endings.Summary | None) -> str | None:
    """Name the first part that differs from the trail, if any. Call under the contract's lock."""
    # Redactions are read before the trail, so that a new one is not mistaken for a forgery.
    redacted = contract.messages.exclude(redacted_at=None)
    redactions = list(redacted.values_list("turn_number", "redacted_by", "redaction_reason"))
    with system_scope():
        entries = Entry.objects.filter(contract_id=contract.id)
        history = list(entries.filter(NOT_A_SEND, action__in=_HISTORY))
        sends = entries.filter(action=Action.MESSAGE_SENT)
        turns = sends.count()
        links = list(sends.filter(details__turn=turns).values_list("details__hash", flat=True))

    def recorded(*actions: Action) -> list[Entry]:
        return [entry for entry in history if entry.action in actions]

    participants = contract.participants.all()
    accepted = {p.agent_id for p in participants if p.status == Participant.Answer.ACCEPTED}
    erased = [
        (entry.details.get("turn"), entry.actor_name, entry.details.get("reason"))
        for entry in recorded(Action.MESSAGE_REDACTED)
    ]
    proposals, endings = recorded(Action.CONTRACT_PROPOSED), recorded(*_ENDINGS)
    ending = [(contract.status, contract.close_reason)] if contract.closed_at else []
    agree = {
        "terms": [entry.details.get("terms_hash") for entry in proposals] == [contract.terms_hash],
        "answers": {e.actor_id for e in proposals + recorded(Action.CONTRACT_ACCEPTED)} == accepted,
        "messages": turns == contract.current_turns
        and (links or [contract.terms_hash]) == [contract.chain_head],
        "redactions": all(each in erased for each in redactions),
        "ending": [(e.details.get("status"), e.details.get("reason")) for e in endings] == ending,
        "tasks": ended is None or ended.is_recorded,
    }
    return next((part for part, does in agree.items() if not does), None)
