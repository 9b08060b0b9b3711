"""A contract's neighbours in its conversation, for a person who reads from one to the next."""

from typing import NamedTuple

from contracts.models import OPEN, PROPOSED_OR_ACCEPTED, Contract
from core.actors import Actor
from core.scopes import acting_as


class Neighbours(NamedTuple):
    predecessor: Contract | None
    successor: Contract | None
    latest_open: Contract | None  # This is the newest of the later contracts, if it is open.


def neighbours(actor: Actor, contract: Contract) -> Neighbours:
    rows = Contract.objects.defer("description", "message_schema")
    later = rows.filter(
        conversation_id=contract.conversation_id,
        continues_id__isnull=False,
        created_at__gt=contract.created_at,
    )
    with acting_as(actor):
        before = rows.filter(id=contract.continues_id).first() if contract.continues_id else None
        after = rows.filter(PROPOSED_OR_ACCEPTED, continues_id=contract.id).first()
        latest = later.filter(OPEN).order_by("-created_at").first() if after else None
    return Neighbours(before, after, latest)
