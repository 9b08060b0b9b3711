"""A contract's neighbours in its conversation, for a person who reads from one to the next."""

from typing import NamedTuple

from contracts import queries
from contracts.models import OPEN, PROPOSED_OR_ACCEPTED, Contract
from core.actors import Actor
from core.scopes import acting_as


class Neighbours(NamedTuple):
    predecessor: Contract | None
    successor: Contract | None
    latest_open: Contract | None  # This is the newest of the later contracts, if it is open.


def neighbours(actor: Actor, contract: Contract) -> Neighbours:
    rows = Contract.objects.defer("description", "message_schema")
    successors = queries.successors_after(contract.conversation_id, contract.created_at)
    later = successors.defer("description", "message_schema")
    with acting_as(actor):
        before = rows.filter(id=contract.continues_id).first() if contract.continues_id else None
        after = later.filter(PROPOSED_OR_ACCEPTED).first()
        latest = later.filter(OPEN).last() if after else None
    return Neighbours(before, after, latest)
