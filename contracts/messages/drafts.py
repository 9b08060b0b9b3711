"""Reading the body of a send, and checking it against its contract's schema."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from a2a_comms.protocol import long_text
from a2a_comms.protocol.parts import bare_text
from contracts import queries, schemas
from contracts.files.attachments import Files
from contracts.models import MessageType, TaskState
from core import async_db, exact_json
from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Input, Object, Text, parse_uuid

GIVING_UP = (TaskState.FAILED.value, TaskState.REJECTED.value)  # A reply may set these states.
EXTRAS_WITHHELD = "This contract has a schema, so the extras were not passed on."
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
    files: str | None = None
    extras: str | None = None


@extend_schema_field(CONTENT_SCHEMA)
class Content(serializers.Field[Any, Any, Any, Any]):
    """`_content` checks it, since what it may be depends on the other fields."""

    def __init__(self) -> None:
        super().__init__(required=False, help_text="It may be left out if there are files.")

    def run_validation(self, data: Any = None) -> Any:
        return None if data is serializers.empty else data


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
            raise bad_reply_to()
        return message_id


class Claim(Text):
    """What a claim returned. Any other text is a claim that nobody holds."""

    def run_validation(self, data: Any = None) -> Any:
        text = super().run_validation(data)
        return text and (parse_uuid(text) or UUID(int=0))


class Payload(Input):
    # A message and a task's request both carry these.
    content = Content()
    files = Files(**OPTIONAL)
    extras = Object(help_text="What an A2A message has beside its content and files.", **OPTIONAL)


class NewMessage(Payload):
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


async def check(
    agent_id: UUID, contract_id: UUID, fields: Mapping[str, Any], *, is_any_data: bool = False
) -> tuple[Draft, Refusal | None]:
    """Return the draft, or its fault to raise later: a repeat and other refusals come first."""
    try:
        schema = await schema_of(agent_id, contract_id)
        draft = read(fields, has_schema=bool(schema), is_any_data=is_any_data)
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


def read(fields: Mapping[str, Any], *, has_schema: bool, is_any_data: bool = False) -> Draft:
    """Read a body. Under a schema, the peer gets no extras and no text from inside a file."""
    given = dict(fields)
    _NEW_MESSAGE.refuse_typos(given)
    content = _content(given, is_any_data or bool(given.get("reply_to") or given.get("claim")))
    values = _NEW_MESSAGE.read(given)
    files, extras = values.get("files"), None if has_schema else values.get("extras")
    if has_schema and files and {f["sha256"] for f in files} & set(long_text.digests(content)):
        message = "Text cannot travel as a file here, since the schema could not check it."
        raise Refusal(Code.VALIDATION_ERROR, message)
    values |= {
        "content": exact_json.dumps(content).decode(),
        "files": json.dumps(files) if files else None,
        "extras": None if extras is None else exact_json.dumps(extras).decode(),
    }
    return Draft(**values)


def _content(fields: dict[str, Any], is_any_data: bool) -> dict[str, Any] | list[Any]:
    """Refuse content that says nothing. An answer may be any data, such as an empty list."""
    content, has_files = fields.get("content"), bool(fields.get("files"))
    if content is None and has_files:
        return {}
    if not isinstance(content, dict | list):
        message = 'content must be an object or an array. Put plain text in {"text": ...}.'
        raise Refusal(Code.VALIDATION_ERROR, message)
    has_more = has_files or fields.get("extras") is not None
    if _says_nothing(content) and not (has_more or (is_any_data and bare_text(content) is None)):
        why = "it has only blank or null values, or only from and type"
        why = why if bare_text(content) is None else "its text is blank"
        raise Refusal(Code.EMPTY_MESSAGE, f"content is empty: {why}.")
    return content


def _says_nothing(content: dict[str, Any] | list[Any]) -> bool:
    if isinstance(content, dict):
        content = [value for key, value in content.items() if key not in _ENVELOPE_KEYS]
    return all(value is None or (isinstance(value, str) and not value.strip()) for value in content)


def bad_reply_to() -> Refusal:
    message = "reply_to must be the id of an earlier message of this contract."
    return Refusal(Code.VALIDATION_ERROR, message)
