"""Checks an A2A message's parts, on their way into and out of a contract's message."""

import base64
from typing import Any

from rest_framework.exceptions import ValidationError

from a2a.bridge.errors import Kind
from a2a.bridge.protojson import Message, Repeated, Text, Value, member
from a2a_comms.protocol.parts import Part, from_content
from core import exact_json
from core.serializers import Object

_KINDS = ("text", "data", "raw", "url")


class Base64(Text):
    def to_internal_value(self, data: Any) -> Any:
        try:
            base64.b64decode(super().to_internal_value(data), validate=True)
        except ValueError:
            raise ValidationError("must be base64") from None
        return data


class NoFile(Value):
    problem = "is a file, which this platform does not carry. Send text or data"

    def to_internal_value(self, data: Any) -> None:
        raise ValidationError(self.problem, code=Kind.CONTENT_TYPE.name)


class StoredPart(Message):
    text = Text()
    data = Value()  # type: ignore[assignment]
    raw: Value = Base64()
    url: Value = Text()
    mediaType = Text()
    filename = Text()
    metadata = Object(required=False)

    def run_validation(self, data: Any = None) -> Any:
        kinds = sum(member(data, kind) is not None for kind in _KINDS)
        # A file of A2A 0.3 has none of these, and its own field says why it is refused.
        is_file = "file" in self.fields and member(data, "file") is not None
        if isinstance(data, dict) and kinds != 1 and not is_file:
            if kinds or data.get("text") != "":
                raise ValidationError("must have exactly one of text, data, raw and url")
            # The last piece of a streamed answer is often empty.
            return {"text": "", **super().run_validation(data)}
        return super().run_validation(data)


class SentPart(StoredPart):
    raw = NoFile()
    url = NoFile()


_STORED_PARTS = Repeated(StoredPart())


def of(content: str) -> list[Part]:
    return from_content(exact_json.loads(content.encode()), _valid_parts)


def _valid_parts(given: list[Any]) -> list[Part] | None:
    """Return None unless all are valid, since one bad part makes a client refuse the whole task."""
    try:
        parts: list[Part] = _STORED_PARTS.run_validation(given)
    except ValidationError:
        return None
    return parts if list(map(_keys_set, parts)) == list(map(_keys_set, given)) else None


def _keys_set(part: Part) -> int:
    return sum(each not in (None, "") for each in part.values())
