"""One contract as a person reads it: messages, state changes and refused attempts, in order."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, QuerySet
from django.utils import timezone

from audit import trail
from audit.actions import Action
from audit.models import NOT_A_SEND, Entry
from contracts import queries
from contracts.models import Contract, Message
from core.actors import Actor
from core.scopes import acting_as

TURNS_A_PAGE = 50
MOST_ENTRIES = 100
# A page that stays open is on record again after this long, if it is shown something new.
ONE_READING = timedelta(minutes=15)

_NOT_ITS_STORY = (Action.CONTRACT_READ, Action.TRANSCRIPT_EXPORTED)


class Place(NamedTuple):
    """The last turn, and the ids of the last change and refusal, that a page has no need of.

    Changes commit in order under the contract's lock. A refusal takes none, and could pass one.
    """

    turn: int
    change: int
    refusal: int


@dataclass(frozen=True, slots=True)
class Stretch:
    """Part of a timeline, and where the next one starts."""

    contract: Contract
    items: list[Message | Entry]
    turns: range
    end: Place
    has_more_refusals: bool = False

    @property
    def has_redaction(self) -> bool:
        entries = [item for item in self.items if isinstance(item, Entry)]
        return any(entry.action == Action.MESSAGE_REDACTED for entry in entries)


def page(actor: Actor, contract_id: UUID, last_turn: int | None = None) -> Stretch:
    """The latest turns, or those up to `last_turn`, with all else that happened meanwhile."""
    contract = queries.contract(actor, contract_id)
    last = min(last_turn or contract.current_turns, contract.current_turns)
    turns = range(max(last - TURNS_A_PAGE, 0) + 1, last + 1)
    with acting_as(actor):
        # With the turn before them, whose time is where this page starts.
        messages = _messages(contract, range(turns.start - 1, turns.stop))
        both = _entries(contract)
        end = Place(last, *(each.aggregate(last=Max("id"))["last"] or 0 for each in both))
        meanwhile = {}
        if turns.start > 1:
            meanwhile["at__gt"] = messages.pop(0).created_at
        if last < contract.current_turns:
            meanwhile["at__lte"] = messages[-1].created_at
        changes, refusals = (
            list(entries.filter(id__lte=newest, **meanwhile).order_by("-id")[: MOST_ENTRIES + 1])
            for entries, newest in zip(both, end[1:], strict=True)
        )
        trail.record(actor, Action.CONTRACT_READ, contract_id=contract.id)
    items = _merged(messages, [*changes, *refusals[:MOST_ENTRIES]])
    return Stretch(contract, items, turns, end, len(refusals) > MOST_ENTRIES)


def news(actor: Actor, contract_id: UUID, after: Place) -> Stretch:
    contract = queries.contract(actor, contract_id)
    last = max(min(after.turn + TURNS_A_PAGE, contract.current_turns), after.turn)
    turns = range(after.turn + 1, last + 1)
    with acting_as(actor):
        messages = _messages(contract, turns)
        # Nothing is shown ahead of a message that the next look will bring.
        so_far = {"at__lte": messages[-1].created_at} if last < contract.current_turns else {}
        changes, refusals = (
            list(entries.filter(id__gt=seen, **so_far).order_by("id")[:MOST_ENTRIES])
            for entries, seen in zip(_entries(contract), after[1:], strict=True)
        )
        if messages and not _was_just_read(actor, contract):
            trail.record(actor, Action.CONTRACT_READ, contract_id=contract.id)
    end = Place(
        last,
        changes[-1].id if changes else after.change,
        refusals[-1].id if refusals else after.refusal,
    )
    return Stretch(contract, _merged(messages, [*changes, *refusals]), turns, end)


def message(actor: Actor, contract_id: UUID, message_id: UUID) -> Message:
    found = queries.message(actor, contract_id, message_id)
    with acting_as(actor):
        trail.record(actor, Action.CONTRACT_READ, contract_id=contract_id, turn=found.turn_number)
    return found


def _messages(contract: Contract, turns: range) -> list[Message]:
    rows = contract.messages.filter(turn_number__gte=turns.start, turn_number__lt=turns.stop)
    return list(rows.select_related("sender").order_by("turn_number"))


def _entries(contract: Contract) -> tuple[QuerySet[Entry], QuerySet[Entry]]:
    """Changes and refusals, apart, so that no flood of refusals pushes a change off the page."""
    entries = Entry.objects.filter(NOT_A_SEND, contract_id=contract.id)
    changes = entries.exclude(action__in=[Action.REQUEST_REFUSED, *_NOT_ITS_STORY])
    return changes, entries.filter(action=Action.REQUEST_REFUSED)


def _was_just_read(actor: Actor, contract: Contract) -> bool:
    return Entry.objects.filter(
        action=Action.CONTRACT_READ,
        contract_id=contract.id,
        actor_id=actor.own_id,
        at__gt=timezone.now() - ONE_READING,
    ).exists()


def _merged(messages: list[Message], entries: list[Entry]) -> list[Message | Entry]:
    items: list[Message | Entry] = [*messages, *entries]
    return sorted(items, key=lambda item: item.at if isinstance(item, Entry) else item.created_at)
