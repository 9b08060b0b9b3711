"""One contract as a person reads it: messages, state changes and refused attempts, in order."""

import json
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, Q, QuerySet

from audit.actions import Action
from audit.models import NOT_A_SEND, Entry
from contracts import queries
from contracts.files import downloads
from contracts.models import Attachment, Contract, File, Message, Task
from core.actors import Actor
from core.refusals import Code, Refusal, or_not_found
from core.scopes import acting_as
from oversight import reads

TURNS_PER_PAGE = 50
TURNS_BESIDE_A_TASK = 10
MAX_ENTRIES = 100

_ABOUT_A_TASK = Q(action__startswith="task.")


class Position(NamedTuple):
    """How far a page has read: its last turn, and the entry ids of its last change and refusal.

    Changes commit in order under the contract's lock. Refusals take no lock and can commit ahead
    of an earlier change, so they have a position of their own. Redactions can do that too, and
    none may be missed, so they are also counted.
    """

    turn: int
    change: int
    refusal: int
    redactions: int


@dataclass(frozen=True, slots=True)
class Segment:
    """Part of a timeline, and where the next one starts."""

    contract: Contract
    items: list[Message | Entry]
    turns: range
    end: Position
    has_more_refusals: bool = False
    has_more_task_changes: bool = False


class Excerpt(NamedTuple):
    """Some of a contract's messages, in order."""

    contract: Contract
    items: list[Message]

    @property
    def is_whole(self) -> bool:
        return len(self.items) == self.contract.current_turns


def page_end_for(turn: int) -> int:
    """Return the last turn of the page that has this turn in its middle."""
    return max(turn + TURNS_PER_PAGE // 2, TURNS_PER_PAGE)


def page(actor: Actor, contract_id: UUID, last_turn: int | None = None) -> Segment:
    """Return the latest turns, or those up to `last_turn`, and all that happened among them."""
    contract = queries.contract(actor, contract_id)
    last = min(last_turn or contract.current_turns, contract.current_turns)
    turns = range(max(last - TURNS_PER_PAGE, 0) + 1, last + 1)
    with acting_as(actor):
        # These are counted first, so that the count includes none that the messages do not show.
        redactions = _redactions(contract)
        # Also read the turn before the first, because the page starts at its time.
        messages = _messages(contract, range(turns.start - 1, turns.stop))
        both = _entries(contract)
        change, refusal = (each.aggregate(last=Max("id"))["last"] or 0 for each in both)
        meanwhile = {}
        if turns.start > 1:
            meanwhile["at__gt"] = messages.pop(0).created_at
        if last < contract.current_turns:
            meanwhile["at__lte"] = messages[-1].created_at
        changes, refusals = (
            entries.filter(id__lte=newest, **meanwhile).order_by("-id")
            for entries, newest in zip(both, (change, refusal), strict=True)
        )
        # Each kind has its own limit, so that a flood of claims hides no change of the contract.
        kinds = changes.exclude(_ABOUT_A_TASK), changes.filter(_ABOUT_A_TASK), refusals
        of_contract, of_tasks, refused = (list(each[: MAX_ENTRIES + 1]) for each in kinds)
        reads.record(actor, contract.id)
    items = _merged(messages, [*of_contract, *of_tasks[:MAX_ENTRIES], *refused[:MAX_ENTRIES]])
    return Segment(
        contract,
        items,
        turns,
        Position(last, change, refusal, redactions),
        has_more_refusals=len(refused) > MAX_ENTRIES,
        has_more_task_changes=len(of_tasks) > MAX_ENTRIES,
    )


def updates(actor: Actor, contract_id: UUID, after: Position) -> Segment:
    """Return what has happened since `after`, for a page that is polling."""
    contract = queries.contract(actor, contract_id)
    last = max(min(after.turn + TURNS_PER_PAGE, contract.current_turns), after.turn)
    turns = range(after.turn + 1, last + 1)
    with acting_as(actor):
        redactions = _redactions(contract)
        messages = _messages(contract, turns)
        # Nothing is shown ahead of a message that the next poll will bring.
        so_far = {"at__lte": messages[-1].created_at} if last < contract.current_turns else {}
        changes, refusals = (
            list(entries.filter(id__gt=seen, **so_far).order_by("id")[:MAX_ENTRIES])
            for entries, seen in zip(_entries(contract), (after.change, after.refusal), strict=True)
        )
        if messages:
            reads.record_unless_recent(actor, [contract.id])
    end = Position(
        last,
        changes[-1].id if changes else after.change,
        refusals[-1].id if refusals else after.refusal,
        redactions,
    )
    return Segment(contract, _merged(messages, [*changes, *refusals]), turns, end)


def unchanged(actor: Actor, contract_id: UUID, at: Position) -> Segment:
    """Return the contract as it is now and no items, for a page of earlier turns that polls."""
    contract = queries.contract(actor, contract_id)
    with acting_as(actor):
        return Segment(contract, [], range(0), at._replace(redactions=_redactions(contract)))


def message(actor: Actor, contract_id: UUID, message_id: UUID) -> Message:
    found = queries.message(actor, contract_id, message_id)
    with acting_as(actor):
        reads.record(actor, contract_id, turn=found.turn_number)
    return found


def file(
    actor: Actor, contract_id: UUID, message_id: UUID, number: int, *, is_preview: bool = False
) -> tuple[File, str]:
    """Return a message's file by its number, from 1, and the name that it has there."""
    found = queries.message(actor, contract_id, message_id)
    if found.redacted_at:
        raise Refusal(Code.NOT_FOUND, "This message was redacted, which erased its files.")
    listed = dict(enumerate(json.loads(found.files or "[]"), 1))
    named = or_not_found(listed.get(number), "This message has no such file.")
    stored = downloads.find(actor, contract_id, named["sha256"])
    with acting_as(actor):
        if is_preview:
            reads.record_unless_recent(actor, [contract_id], turn=found.turn_number, file=number)
        else:
            reads.record(actor, contract_id, turn=found.turn_number, file=number)
    return stored, named["name"]


def stored_files(actor: Actor, messages: list[Message]) -> list[File]:
    """Return the different files of these messages, the latest first."""
    if not (ids := [each.id for each in messages if each.files]):
        return []
    attached = Attachment.objects.filter(message_id__in=ids).select_related("file")
    with acting_as(actor):
        return list({each.sha256: each.file for each in attached.order_by("-id")}.values())


def around_task(actor: Actor, task: Task, *, is_poll: bool) -> Excerpt:
    """Return a task's first request, its latest messages, and the contract's latest turns."""
    contract = queries.contract(actor, task.contract_id)
    last = contract.current_turns
    rows = contract.messages.filter(turn_number__lte=last)
    own = rows.filter(task_id=task.id, turn_number__range=(task.first_turn, task.last_turn))
    latest_own = own.order_by("-turn_number").values_list("turn_number", flat=True)
    latest = range(last, last - TURNS_BESIDE_A_TASK, -1)
    with acting_as(actor):
        turns = {task.first_turn, *latest_own[:TURNS_BESIDE_A_TASK], *latest}
        found = rows.filter(turn_number__in=turns).select_related("sender").order_by("turn_number")
        if is_poll:
            reads.record_unless_recent(actor, [contract.id])
        else:
            reads.record(actor, contract.id)
        return Excerpt(contract, list(found))


def _messages(contract: Contract, turns: range) -> list[Message]:
    rows = contract.messages.filter(turn_number__gte=turns.start, turn_number__lt=turns.stop)
    return list(rows.select_related("sender").order_by("turn_number"))


def _entries(contract: Contract) -> tuple[QuerySet[Entry], QuerySet[Entry]]:
    """Return changes and refusals apart, so that a flood of refusals hides no change."""
    entries = Entry.objects.filter(NOT_A_SEND, contract_id=contract.id)
    changes = entries.exclude(action__in=[Action.REQUEST_REFUSED, *reads.ACTIONS])
    return changes, entries.filter(action=Action.REQUEST_REFUSED)


def _redactions(contract: Contract) -> int:
    entries = Entry.objects.filter(NOT_A_SEND, contract_id=contract.id)
    return entries.filter(action=Action.MESSAGE_REDACTED).count()


def _merged(messages: list[Message], entries: list[Entry]) -> list[Message | Entry]:
    items: list[Message | Entry] = [*messages, *entries]
    return sorted(items, key=lambda item: item.at if isinstance(item, Entry) else item.created_at)
