"""Looking up contracts and messages. Anyone who is not a party is told that there is none."""

from bisect import bisect
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from uuid import UUID

from django.db.models import Func, IntegerField, Prefetch, QuerySet

from contracts.models import Contract, HeldRequest, Message, Participant
from contracts.transitions import expire_overdue
from core import locks
from core.actors import Actor, Kind
from core.paging import Page, Paging, starting_with
from core.refusals import Code, Refusal
from core.scopes import acting_as

BATCH_BYTES = 256 * 1024
_ROW_BYTES = 1024  # what a message takes in memory besides its texts


def not_found() -> Refusal:
    return Refusal(Code.NOT_FOUND, "There is no such contract, or you are not a party to it.")


def lock(actor: Actor, contract_id: UUID) -> Contract:
    """The bare contract, held until the caller's transaction ends."""
    if found := locks.row(_matching(actor, Contract.objects.all(), contract_id)):
        return found
    raise not_found()


def with_parties(actor: Actor, contract_id: UUID) -> Contract:
    """The contract with its parties, read in the caller's transaction."""
    return _one(actor, _with_parties(), contract_id)


def contract(actor: Actor, contract_id: UUID) -> Contract:
    with read_scope(actor):
        return with_parties(actor, contract_id)


def contracts(
    actor: Actor, paging: Paging, *, status: str = "", role: str = "", id_prefix: str = ""
) -> Page[Contract]:
    """The agent's contracts, newest first."""
    seats = Participant.objects.filter(agent_id=actor.own_id)
    if status:
        seats = seats.filter(contract__status=status)
    if role:
        seats = seats.filter(role=role)
    seats = starting_with(seats, "contract__id", id_prefix)
    with read_scope(actor):
        total = seats.count()
        ids = list(seats.order_by("-id").values_list("contract_id", flat=True)[paging.span])
        found = _with_parties().in_bulk(ids)
    return Page([found[each] for each in ids], total, paging.page, paging.per_page)


def messages(
    actor: Actor, contract_id: UUID, paging: Paging, *, after_turn: int = 0, id_prefix: str = ""
) -> Page[Message]:
    """A contract's messages, oldest first."""
    with read_scope(actor):
        found = _one(actor, Contract.objects.all(), contract_id)
        turns = range(after_turn + 1, found.current_turns + 1)
        rows = found.messages.select_related("sender").order_by("turn_number")
        if id_prefix:
            rows = starting_with(_in_turns(rows, turns), "id", id_prefix)
            total, data = rows.count(), list(rows[paging.span])
        else:
            # Turns have no gaps, so any page is found without counting or skipping rows.
            total, data = len(turns), list(_in_turns(rows, turns[paging.span]))
    return Page(data, total, paging.page, paging.per_page)


def message(actor: Actor, contract_id: UUID, message_id: UUID) -> Message:
    with read_scope(actor):
        found = _one(actor, Contract.objects.all(), contract_id)
        row = found.messages.select_related("sender").filter(id=message_id).first()
    if row is None:
        raise Refusal(Code.NOT_FOUND, "This contract has no such message.")
    return row


def in_batches(actor: Actor, rows: QuerySet[Message]) -> Iterator[Message]:
    """Messages of one contract, oldest first. No transaction stays open between two of them."""
    turn = 0
    while True:
        rest = rows.filter(turn_number__gt=turn).order_by("turn_number")
        with acting_as(actor):
            sizes = _running_sizes(rest)
            batch = deque(rest[: max(bisect(sizes, BATCH_BYTES), 1)])
        is_last = len(batch) >= len(sizes)
        while batch:
            turn = batch[0].turn_number
            yield batch.popleft()
        if is_last:
            return


def fit_one_batch(rows: QuerySet[Message] | QuerySet[HeldRequest]) -> bool:
    """Found without reading what they say. Call inside a scope."""
    return max(_running_sizes(rows), default=0) <= BATCH_BYTES


@contextmanager
def read_scope(actor: Actor) -> Iterator[None]:
    """A read never shows an overdue contract as open, whether or not the sweep has run."""
    expire_overdue(actor)
    with acting_as(actor):
        yield


def _one(actor: Actor, rows: QuerySet[Contract], contract_id: UUID) -> Contract:
    if found := _matching(actor, rows, contract_id).first():
        return found
    raise not_found()


def _matching(actor: Actor, rows: QuerySet[Contract], contract_id: UUID) -> QuerySet[Contract]:
    rows = rows.filter(id=contract_id)
    return rows.filter(party_ids__contains=[actor.id]) if actor.kind is Kind.AGENT else rows


def _with_parties() -> QuerySet[Contract]:
    seats = Prefetch("participants", Participant.objects.select_related("agent"))
    return Contract.objects.select_related("proposer").prefetch_related(seats)


def _running_sizes(rows: QuerySet[Message] | QuerySet[HeldRequest]) -> list[int]:
    """The memory that the first row takes, the first two, and so on until past one batch."""
    texts = ["content", "envelope", *(["redaction_reason"] if rows.model is Message else [])]
    lengths = [Func(name, function="octet_length", output_field=IntegerField()) for name in texts]
    first = rows.values_list(*lengths)[: BATCH_BYTES // _ROW_BYTES + 1]
    return list(accumulate(_ROW_BYTES + sum(filter(None, row)) for row in first))


def _in_turns(rows: QuerySet[Message], turns: range) -> QuerySet[Message]:
    return rows.filter(turn_number__gte=turns.start, turn_number__lt=turns.stop)
