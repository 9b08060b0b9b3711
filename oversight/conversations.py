"""One contract as a person reads it: messages, state changes and refused attempts, in order."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from audit import trail
from audit.actions import Action
from audit.models import NOT_A_SEND, Entry
from contracts import reading
from contracts.models import Contract, Message
from core.actors import Actor
from core.scopes import acting_as

TURNS_A_PAGE = 50
MOST_ENTRIES = 100
# A page that stays open is on record again after this long, if it is shown something new.
ONE_READING = timedelta(minutes=15)

_NOT_ITS_STORY = (Action.CONTRACT_READ, Action.TRANSCRIPT_EXPORTED)


@dataclass(frozen=True, slots=True)
class Stretch:
    """Part of a timeline, and where the next one starts."""

    contract: Contract
    items: list[Message | Entry]
    turns: range
    last_entry_id: int
    has_more_refusals: bool = False

    @property
    def has_redaction(self) -> bool:
        entries = [item for item in self.items if isinstance(item, Entry)]
        return any(entry.action == Action.MESSAGE_REDACTED for entry in entries)


def page(actor: Actor, contract_id: UUID, last_turn: int | None = None) -> Stretch:
    """The latest turns, or those up to `last_turn`, with all else that happened meanwhile."""
    contract = reading.contract(actor, contract_id)
    last = min(last_turn or contract.current_turns, contract.current_turns)
    turns = range(max(last - TURNS_A_PAGE, 0) + 1, last + 1)
    with acting_as(actor):
        # With the turn before them, whose time is where this page starts.
        messages = _messages(contract, range(turns.start - 1, turns.stop))
        entries = _entries(contract)
        if turns.start > 1:
            entries = entries.filter(at__gt=messages.pop(0).created_at)
        if last < contract.current_turns:
            entries = entries.filter(at__lte=messages[-1].created_at)
        # Apart, so that no flood of refusals pushes a change of state off the page.
        changes = list(entries.exclude(action=Action.REQUEST_REFUSED).order_by("id"))
        refused = entries.filter(action=Action.REQUEST_REFUSED).order_by("-id")
        refusals = list(refused[: MOST_ENTRIES + 1])
        trail.record(actor, Action.CONTRACT_READ, contract_id=contract.id)
    shown = [*changes, *refusals[:MOST_ENTRIES]]
    newest = max((entry.id for entry in shown), default=0)
    return Stretch(contract, _merged(messages, shown), turns, newest, len(refusals) > MOST_ENTRIES)


def news(actor: Actor, contract_id: UUID, after_turn: int, after_entry_id: int) -> Stretch:
    """What a page that has shown everything up to these two still lacks."""
    contract = reading.contract(actor, contract_id)
    turns = range(after_turn + 1, min(after_turn + TURNS_A_PAGE, contract.current_turns) + 1)
    with acting_as(actor):
        messages = _messages(contract, turns)
        entries = _entries(contract).filter(id__gt=after_entry_id)
        # Nothing is shown ahead of a message that the next look will bring.
        if turns.stop <= contract.current_turns:
            entries = entries.filter(at__lte=messages[-1].created_at)
        found = list(entries.order_by("id")[:MOST_ENTRIES])
        if messages and not _was_just_read(actor, contract):
            trail.record(actor, Action.CONTRACT_READ, contract_id=contract.id)
    newest = max((entry.id for entry in found), default=after_entry_id)
    return Stretch(contract, _merged(messages, found), turns, newest)


def message(actor: Actor, contract_id: UUID, message_id: UUID) -> Message:
    found = reading.message(actor, contract_id, message_id)
    with acting_as(actor):
        trail.record(actor, Action.CONTRACT_READ, contract_id=contract_id, turn=found.turn_number)
    return found


def _messages(contract: Contract, turns: range) -> list[Message]:
    rows = contract.messages.filter(turn_number__gte=turns.start, turn_number__lt=turns.stop)
    return list(rows.select_related("sender").order_by("turn_number"))


def _entries(contract: Contract) -> QuerySet[Entry]:
    entries = Entry.objects.filter(NOT_A_SEND, contract_id=contract.id)
    return entries.exclude(action__in=_NOT_ITS_STORY)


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
