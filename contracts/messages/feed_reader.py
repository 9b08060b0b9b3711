"""Reading an agent's feed. It is here, above `webhooks`, because its events carry messages."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings

from access.credentials.signatures import refuse_dead_key
from contracts.messages.sending import Posted, Sender
from core import db
from core.actors import Actor
from core.refusals import Code, Refusal
from webhooks import feed

_PAST_ANY_SEQ = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Item:
    seq: int
    id: UUID
    payload: dict[str, Any]
    message: Posted | None
    turns_remaining: int  # just after that message


@dataclass(frozen=True, slots=True)
class Batch:
    items: list[Item]
    next: int
    epoch: UUID


def read(actor: Actor, after: int | None, limit: int) -> Batch:
    """The events that follow the cursor, or with no cursor the oldest that are kept."""
    rows, epoch, oldest, latest = _rows(actor, min(after or 0, _PAST_ANY_SEQ), limit)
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
    items = [_item(*row) for row in rows if row[0] is not None]
    return Batch(items, items[-1].seq if items else after, epoch)


def from_now(actor: Actor) -> Batch:
    """No events, and the cursor after which new ones will come."""
    _, epoch, _, latest = _rows(actor, 0, 0)
    return Batch([], latest, epoch)


def _rows(actor: Actor, after: int, limit: int) -> tuple[list[tuple[Any, ...]], UUID, int, int]:
    rows = db.call_rows("read_feed", actor.own_id, actor.key_id, after, limit)
    revoked_at, expires_at, epoch, oldest, latest = rows[0][:5]
    refuse_dead_key(revoked_at, expires_at)
    return [row[5:] for row in rows], epoch, oldest or latest + 1, latest


def _item(seq: int, event_id: UUID, *columns: Any) -> Item:
    event, contract_id, data, occurred_at, sender_id, name, display_name, left, *stored = columns
    message = None
    if sender_id:
        message = Posted(contract_id, Sender(sender_id, name, display_name), *stored)
    return Item(seq, event_id, feed.payload(event, contract_id, data, occurred_at), message, left)
