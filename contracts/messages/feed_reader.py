"""Reading an agent's feed. It is here, above `webhooks`, because its events carry messages."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings

from access.write_gate import gate_refusal
from contracts.messages.sending import MESSAGE_COLUMNS, MessageRow
from core import async_db, db
from core.actors import Actor
from core.refusals import Code, Refusal
from webhooks import feed
from webhooks.feed import EventName

_MESSAGE_PURGED = "message.purged"
_PAST_ANY_SEQ = 2**63 - 1
_COLUMNS = (
    "fault, epoch, oldest, latest, seq, event_id, event, event_contract_id, data, occurred_at, "
    f"sender_name, {MESSAGE_COLUMNS}"
)


@dataclass(frozen=True, slots=True)
class Item:
    seq: int
    id: UUID
    payload: dict[str, Any]
    message: MessageRow | None


@dataclass(frozen=True, slots=True)
class Batch:
    items: list[Item]
    next: int
    epoch: UUID


async def read(actor: Actor, after: int | None, limit: int) -> Batch:
    """Return the events that follow the cursor, or without a cursor the oldest that are kept."""
    rows, epoch, oldest, latest = await _rows(actor, min(after or 0, _PAST_ANY_SEQ), limit)
    if after is None:
        after = oldest - 1
    elif not oldest - 1 <= after <= latest:
        fault = (
            "is past the end of this feed"
            if after > latest
            else f"is too old: events are kept for {settings.A2A_EVENT_DAYS} days"
        )
        raise Refusal(
            Code.CURSOR_EXPIRED,
            f"The cursor {after} {fault}. The oldest seq is {oldest}, so after can be from "
            f"{oldest - 1} to {latest}.",
            oldest=oldest,
            latest=latest,
            epoch=epoch,
        )
    items = [_item(row) for row in rows if row["seq"] is not None]
    return Batch(items, items[-1].seq if items else after, epoch)


async def from_now(actor: Actor) -> Batch:
    """Return an empty batch, with the cursor after which new events will come."""
    _, epoch, _, latest = await _rows(actor, 0, 0)
    return Batch([], latest, epoch)


async def _rows(actor: Actor, after: int, limit: int) -> tuple[list[db.Row], UUID, int, int]:
    """Return the page's rows, and the feed's epoch, oldest seq and latest seq."""
    arguments = actor.own_id, actor.key_id, after, limit
    rows = await async_db.call_rows("read_feed", *arguments, select=_COLUMNS)
    first = rows[0]
    if first["fault"]:
        raise gate_refusal(first["fault"], actor.key_id)
    return rows, first["epoch"], first["oldest"] or first["latest"] + 1, first["latest"]


def _item(row: db.Row) -> Item:
    message = MessageRow.of(row, row["sender_name"]) if row["id"] else None
    # A reader may count on each `message` event having its message.
    name = _MESSAGE_PURGED if row["event"] == EventName.MESSAGE and not message else row["event"]
    payload = feed.payload(name, row["event_contract_id"], row["data"], row["occurred_at"])
    return Item(row["seq"], row["event_id"], payload, message)
