"""Changing a contract's status. The table of what is allowed is in sql/20_transitions.sql."""

from collections.abc import Iterable
from enum import StrEnum
from uuid import UUID

from django.db.models import QuerySet

from contracts.models import OPEN, OVERDUE, CloseCause, Contract, Status
from core import db
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as
from webhooks import feed

BATCH = 200  # One transaction ends this many contracts, while it locks their parties' feeds.


class Move(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    CANCEL = "cancel"
    CLOSE = "close"
    EXPIRE = "expire"
    STOP = "stop"  # A person or the platform ends the contract, from either open state.


def move(actor: Actor, contract: Contract, wanted: Move, reason: str | None = None) -> None:
    """Change the status of a locked contract, with its audit row and its events."""
    if contract.is_overdue:
        raise wrong_state(Status.EXPIRED, wanted)
    if not db.call("move_contract", actor.as_row(), contract.id, wanted.value, reason):
        raise wrong_state(contract.status, wanted)
    feed.wake(contract.party_ids)


def end_all(
    actor: Actor,
    ids: Iterable[UUID],
    wanted: Move,
    reason: str | None = None,
    cause: CloseCause | None = None,
) -> None:
    """End whichever of these contracts are still open, in the caller's transaction.

    Without a `cause`, the cause is the actor: a party or a person.
    """
    if ids := list(ids):
        arguments = actor.as_row(), ids, wanted.value, reason, cause and cause.value
        feed.wake(db.call("end_contracts", *arguments))


def open_ids() -> "QuerySet[Contract, UUID]":
    return Contract.objects.filter(OPEN).order_by("expires_at").values_list("id", flat=True)


def expire_overdue(actor: Actor) -> None:
    """Expire the overdue contracts that the actor can see. Each read and the sweep call this."""
    overdue = open_ids().filter(OVERDUE)
    if actor.kind is Kind.AGENT:
        overdue = overdue.filter(party_ids__contains=[actor.id])
    while True:
        with acting_as(actor):
            ids = list(overdue[:BATCH])
            end_all(actor, ids, Move.EXPIRE)
        if len(ids) < BATCH:
            return


def how_to_continue(contract_id: UUID) -> str:
    return f"To go on in a successor, run `a2a continue {contract_id}` or propose with continues."


def wrong_state(state: str, wanted: str) -> Refusal:
    if state == Status.PROPOSED:
        why = "it is still proposed, and becomes active when every invitee has accepted"
        if wanted == Move.CLOSE:
            why += ". Until then its proposer can cancel it, and an invitee can reject it"
    elif state == Status.ACTIVE:
        why = "it is already active. Close it instead"
    elif state == Status.EXPIRED:
        why = "it has expired. Propose a new one"
    else:
        why = f"it is {state}, which is final. Propose a new one"
    return Refusal(Code.INVALID_STATE, f"Cannot {wanted} this contract: {why}.")
