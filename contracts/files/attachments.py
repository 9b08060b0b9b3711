"""The files that a message names. sql/27_files.sql finds and attaches them, inside the send."""

import re
from typing import Any

from rest_framework.exceptions import ValidationError

from contracts.files import limits
from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Array, Input, Object, Text

MAX_NAME_LENGTH = 255

_DIGEST = re.compile(r"[0-9a-f]{64}", re.IGNORECASE)


def parse_digest(text: str) -> str | None:
    return text.lower() if _DIGEST.fullmatch(text) else None


class Digest(Text):
    def to_internal_value(self, data: Any) -> str:
        if (digest := parse_digest(super().to_internal_value(data))) is None:
            raise ValidationError("must be a SHA-256 digest of 64 hex digits")
        return digest


class FileInput(Input):
    default_error_messages = {"null": "must be an object"}

    sha256 = Digest(help_text="Of a file that the sender has uploaded or received.")
    name = Text(max_length=MAX_NAME_LENGTH)
    media_type = Text(max_length=MAX_NAME_LENGTH, **OPTIONAL)

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        self.refuse_typos(Object().to_internal_value(data))
        values: dict[str, Any] = super().to_internal_value(data)
        return values


class Files(Array):
    child = FileInput()

    def to_internal_value(self, data: Any) -> list[Any]:
        if not isinstance(data, list):
            self.fail("not_a_list")
        limits.require_count(len(data))
        return super().to_internal_value(data)


def unknown_file(sha256: str) -> Refusal:
    """Refuse a digest in the same words, whether or not somebody else has that file."""
    message = (
        f"files names {sha256}, which this agent has neither uploaded nor received. Upload it with "
        "PUT /files/SHA256. An upload is not kept for long unless a message names it."
    )
    return Refusal(Code.VALIDATION_ERROR, message, sha256=sha256)
