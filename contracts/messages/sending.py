"""Sending a message: the draft is checked here, and all else happens in sql/30_send.sql."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

from access import rate_limits
from access.idempotency import Fingerprint
from access.write_gate import gate_refusal
from contracts import queries, schemas
from contracts.models import MessageType, TaskState
from contracts.transitions import wrong_state
from core import async_db, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal
from core.serializers import parse_uuid, refuse_near_miss
from webhooks import feed

GIVING_UP = (TaskState.FAILED.value, TaskState.REJECTED.value)  # what a reply may say of its task
REMEMBERED_SCHEMAS = 2048

_schemas: dict[tuple[UUID, UUID], schemas.Schema | None] = {}
_TYPES = tuple(MessageType.values)
_ENVELOPE_KEYS = ("from", "type")  # with nothing beside these, a message says nothing


class Draft(NamedTuple):
    """The value of the SQL type `a2a.draft`."""

    message_type: str | None = None
    content: str | None = None
    reply_to: UUID | None = None
    task_state: str | None = None


_FIELDS = frozenset(Draft._fields)


class Sender(NamedTuple):
    id: UUID
    name: str
    display_name: str


class Posted(NamedTuple):
    """A message, far cheaper to make than its model.

    From `id` on, these are the last columns of `a2a.send_message` and of `a2a.read_feed`.
    """

    contract_id: UUID
    sender: Sender
    id: UUID
    turn_number: int
    message_type: str
    content: str
    reply_to: UUID | None
    created_at: datetime
    hash: str
    redacted_at: datetime | None
    redacted_by: str | None
    redaction_reason: str | None
    task_state: str | None
    envelope: str | None


class Sent(NamedTuple):
    message: Posted
    turns_remaining: int
    replayed: bool


async def send(
    actor: Actor, contract_id: UUID, fields: Mapping[str, Any], attempt: Fingerprint
) -> Sent:
    draft, fault = await check_draft(actor, contract_id, fields)
    row = await async_db.call_row(
        "send_message",
        actor.as_row(),
        attempt.as_row(),
        contract_id,
        tuple(draft),
        settings.A2A_MESSAGES_PER_HOUR,
    )
    code, facts, replayed, notified, display_name, turns_remaining, *columns = row or ()
    if fault and code == "BAD_DRAFT":
        raise fault
    if code:
        raise refusal_of(code, json.loads(facts or "{}"))

    feed.wake_from_loop(notified or ())
    sender = Sender(actor.own_id, actor.name, display_name)
    return Sent(Posted(contract_id, sender, *columns), turns_remaining, replayed)


async def check_draft(
    actor: Actor, contract_id: UUID, fields: Mapping[str, Any]
) -> tuple[Draft, Refusal | None]:
    """A fault is held back, since a repeat, a limit, a 404 and a wrong state all outrank it."""
    try:
        schema = await _schema_of(actor.own_id, contract_id)
        draft = read_draft(fields)
        if schema and draft.content:
            await schema.check_from_loop(draft.content)
    except Refusal as refusal:
        return Draft(), refusal
    return draft, None


async def _schema_of(agent_id: UUID, contract_id: UUID) -> schemas.Schema | None:
    """Terms and parties never change, so this cannot go stale. A refusal is not cached."""
    seat = agent_id, contract_id
    if seat not in _schemas:
        row = await async_db.call_row("schema_of", *seat)
        if row is None:
            raise queries.not_found()
        if len(_schemas) >= REMEMBERED_SCHEMAS:
            del _schemas[next(iter(_schemas))]
        _schemas[seat] = schemas.Schema.stored_as(*row) if row[0] else None
    return _schemas[seat]


def read_draft(fields: Mapping[str, Any]) -> Draft:
    if not _FIELDS.issuperset(fields):
        refuse_near_miss(fields, _FIELDS)
    content = fields.get("content")
    if not isinstance(content, dict | list):
        message = 'content must be an object or an array. Put plain text in {"text": ...}.'
        raise Refusal(Code.VALIDATION_ERROR, message)
    if _says_nothing(content):
        message = "content is empty: it has only blank or null values, or only from and type."
        raise Refusal(Code.EMPTY_MESSAGE, message)

    message_type = fields.get("message_type")
    if message_type is None or message_type == "":
        message_type = MessageType.MESSAGE.value
    elif message_type not in _TYPES:
        raise Refusal(Code.VALIDATION_ERROR, f"message_type must be one of {', '.join(_TYPES)}.")

    reply_to = fields.get("reply_to")
    if reply_to is not None and (reply_to := parse_uuid(reply_to)) is None:
        raise _bad_reply_to()

    task_state = fields.get("task_state")
    if task_state is None or task_state == "":
        task_state = None
    elif task_state not in GIVING_UP or reply_to is None:
        message = f"task_state must be {' or '.join(GIVING_UP)}, and needs a reply_to."
        raise Refusal(Code.VALIDATION_ERROR, message)

    return Draft(message_type, exact_json.dumps(content).decode(), reply_to, task_state)


def _says_nothing(content: dict[str, Any] | list[Any]) -> bool:
    if isinstance(content, dict):
        content = [value for key, value in content.items() if key not in _ENVELOPE_KEYS]
    return all(value is None or (isinstance(value, str) and not value.strip()) for value in content)


def _bad_reply_to() -> Refusal:
    message = "reply_to must be the id of an earlier message of this contract."
    return Refusal(Code.VALIDATION_ERROR, message)


def refusal_of(code: str, facts: dict[str, Any]) -> Refusal:
    match code:
        case Code.RATE_LIMITED:
            return rate_limits.hourly_refusal(
                rate_limits.Meter.MESSAGES, facts["limit"], facts["wait"]
            )
        case Code.NOT_FOUND:
            return queries.not_found()
        case Code.INVALID_STATE:
            return wrong_state(facts["state"], "send into")
        case "BAD_REPLY_TO":
            return _bad_reply_to()
        case _:
            return gate_refusal(code)
