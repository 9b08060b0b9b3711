"""Sending a message: the draft is checked here, and all else happens in sql/30_send.sql."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from access import rate_limits
from access.idempotency import Fingerprint
from access.write_gate import gate_refusal
from contracts import queries, schemas
from contracts.models import MessageType, TaskState
from contracts.transitions import wrong_state
from core import async_db, db, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Input, Text, parse_uuid
from webhooks import feed

GIVING_UP = (TaskState.FAILED.value, TaskState.REJECTED.value)  # A reply may set these states.
MAX_CACHED_SCHEMAS = 2048
CONTENT_SCHEMA = {
    "oneOf": [{"type": "object", "additionalProperties": {}}, {"type": "array", "items": {}}]
}

_schemas: dict[tuple[UUID, UUID], schemas.Schema | None] = {}
_BAD_TASK_STATE = f"task_state must be {' or '.join(GIVING_UP)}, and needs a reply_to."
_ENVELOPE_KEYS = ("from", "type")  # A message that has only these keys counts as empty.


class Draft(NamedTuple):
    """The arguments of `a2a.send_message` that the body gives. A faulty body leaves all null."""

    message_type: str | None = None
    content: str | None = None
    reply_to: UUID | None = None
    task_state: str | None = None
    claim: UUID | None = None


@extend_schema_field(CONTENT_SCHEMA)
class Content(serializers.Field[str, Any, Any, Any]):
    def run_validation(self, data: Any = None) -> str:
        if not isinstance(data, dict | list):
            message = 'content must be an object or an array. Put plain text in {"text": ...}.'
            raise Refusal(Code.VALIDATION_ERROR, message)
        if _says_nothing(data):
            message = "content is empty: it has only blank or null values, or only from and type."
            raise Refusal(Code.EMPTY_MESSAGE, message)
        return exact_json.dumps(data).decode()


class Word(serializers.ChoiceField):
    """One of a few words. Null and the empty string count as absent."""

    def __init__(self, words: Sequence[str], problem: str, **options: Any) -> None:
        super().__init__(words, **OPTIONAL, **options)
        self._words, self._problem = tuple(words), problem

    def to_internal_value(self, data: Any) -> Any:
        if data != "" and data not in self._words:
            raise Refusal(Code.VALIDATION_ERROR, self._problem)
        return data or None


class ReplyTo(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> UUID:
        if (message_id := parse_uuid(data)) is None:
            raise _bad_reply_to()
        return message_id


class Claim(Text):
    """What a claim returned. Any other text is a claim that nobody holds."""

    def run_validation(self, data: Any = None) -> Any:
        text = super().run_validation(data)
        return text and (parse_uuid(text) or UUID(int=0))


class NewMessage(Input):
    content = Content()
    message_type = Word(
        MessageType.values, f"message_type must be one of {', '.join(MessageType.values)}."
    )
    reply_to = ReplyTo(**OPTIONAL)
    task_state = Word(GIVING_UP, _BAD_TASK_STATE, help_text="With reply_to: give the task up.")
    claim = Claim(help_text="The send is refused if another worker has the task.", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.get("task_state") and not (attrs.get("reply_to") or attrs.get("claim")):
            raise Refusal(Code.VALIDATION_ERROR, _BAD_TASK_STATE)
        return attrs | {"message_type": attrs.get("message_type") or MessageType.MESSAGE.value}


_NEW_MESSAGE = NewMessage()


class Sender(NamedTuple):
    id: UUID
    name: str
    display_name: str


class MessageRow(NamedTuple):
    """A stored message, far cheaper to build than its model. All but `sender` are columns."""

    sender: Sender
    contract_id: UUID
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
    task_id: UUID | None
    task_state: str | None
    envelope: str | None

    @classmethod
    def of(cls, row: db.Row, sender_name: str) -> Self:
        """Read a row that has `MESSAGE_COLUMNS`."""
        sender = Sender(row["sender_id"], sender_name, row["sender_display_name"])
        return cls(sender, *[row[name] for name in cls._fields[1:]])


# Select these from an SQL function that returns a `message`, to read them by name.
MESSAGE_COLUMNS = ", ".join(
    [
        "sender_display_name",
        *(f"(message).{name}" for name in ("sender_id", *MessageRow._fields[1:])),
    ]
)
_SENT_COLUMNS = f"refusal, facts, replayed, notified, turns_remaining, {MESSAGE_COLUMNS}"


class Sent(NamedTuple):
    message: MessageRow
    turns_remaining: int
    replayed: bool


async def send(
    actor: Actor, contract_id: UUID, fields: Mapping[str, Any], fingerprint: Fingerprint
) -> Sent:
    draft, fault = await check_draft(actor, contract_id, fields)
    [row] = await async_db.call_rows(
        "send_message",
        actor.as_row(),
        fingerprint.as_row(),
        default_per_hour=settings.A2A_MESSAGES_PER_HOUR,
        contract_id=contract_id,
        **draft._asdict(),
        select=_SENT_COLUMNS,
    )
    if fault and row["refusal"] == "BAD_DRAFT":
        raise fault
    if row["refusal"]:
        raise refusal_of(actor, row["refusal"], json.loads(row["facts"] or "{}"))
    feed.wake_from_loop(row["notified"] or ())
    return Sent(MessageRow.of(row, actor.name), row["turns_remaining"], row["replayed"])


async def check_draft(
    actor: Actor, contract_id: UUID, fields: Mapping[str, Any]
) -> tuple[Draft, Refusal | None]:
    """Return the draft, or its fault to raise later: a repeat and other refusals come first."""
    try:
        schema = await schema_of(actor.own_id, contract_id)
        draft = read_draft(fields)
        if schema and draft.content:
            await schema.check_from_loop(draft.content)
    except Refusal as refusal:
        return Draft(), refusal
    return draft, None


async def schema_of(agent_id: UUID, contract_id: UUID) -> schemas.Schema | None:
    """Return a contract's schema. Its terms and parties never change, so it can be cached."""
    party = agent_id, contract_id
    if party not in _schemas:
        row = await async_db.call_row("schema_of", *party)
        if row is None:
            raise Refusal(Code.NOT_FOUND, queries.NOT_FOUND)
        if len(_schemas) >= MAX_CACHED_SCHEMAS:
            del _schemas[next(iter(_schemas))]
        _schemas[party] = row["schema"] and schemas.Schema.stored_as(row["schema"], row["dialect"])
    return _schemas[party]


def read_draft(fields: Mapping[str, Any]) -> Draft:
    return Draft(**_NEW_MESSAGE.read(fields))


def _says_nothing(content: dict[str, Any] | list[Any]) -> bool:
    if isinstance(content, dict):
        content = [value for key, value in content.items() if key not in _ENVELOPE_KEYS]
    return all(value is None or (isinstance(value, str) and not value.strip()) for value in content)


def _bad_reply_to() -> Refusal:
    message = "reply_to must be the id of an earlier message of this contract."
    return Refusal(Code.VALIDATION_ERROR, message)


def claim_lost(facts: dict[str, Any]) -> Refusal:
    """Word what `a2a.claim_fault` has found."""
    match facts.get("cause"):
        case "lapsed":
            why = "its lease ran out. Claim the task again"
        case "taken":
            why = "another worker has the task"
        case "unknown":
            why = "it was released or used, its task has ended, or it is not one of this task's"
        case "contract":
            why = f"the contract is {facts['state']}"
        case _:
            why = f"the task is {facts['state']}"
    return Refusal(Code.CLAIM_LOST, f"This claim does not hold: {why}.")


def _too_few_turns(facts: dict[str, Any]) -> Refusal:
    kept = "The turns that are left in this contract are kept for the answers to its open tasks."
    if facts["task_state"] == TaskState.INPUT_REQUIRED:
        cure = "A question needs three free turns. Answer the task, or end it."
    elif facts["type"] in (MessageType.UPDATE, MessageType.STATUS):
        cure = "Report progress with POST /tasks/ID/progress, which uses no turn."
    else:
        cure = "Answer one with reply_to, or end or cancel one."
    return Refusal(Code.MAX_TURNS, f"{kept} {cure}")


def refusal_of(actor: Actor, code: str, facts: dict[str, Any]) -> Refusal:
    match code:
        case Code.RATE_LIMITED:
            return rate_limits.hourly_refusal(
                rate_limits.Meter.MESSAGES, facts["limit"], facts["wait"]
            )
        case Code.NOT_FOUND:
            return Refusal(Code.NOT_FOUND, queries.NOT_FOUND)
        case Code.INVALID_STATE:
            return wrong_state(facts["state"], "send into")
        case Code.CLAIM_LOST:
            return claim_lost(facts)
        case Code.MAX_TURNS:
            return _too_few_turns(facts)
        case "BAD_REPLY_TO":
            return _bad_reply_to()
        case _:
            return gate_refusal(code, actor.key_id)
