"""Refuses what the platform would refuse for its size, before any of it is uploaded.

The errors have the platform's status and code, so that a caller need not tell the two apart. Those
for an answer are passed on to whoever asked, so they address nobody and name no option or command.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from a2a_comms.protocol import long_text
from a2a_comms.sdk.errors import Refused
from a2a_comms.sdk.files.sources import OpenFile
from a2a_comms.sdk.models import Contract, File, SizeLimits, text_of

_OTHER_CONTRACT = "Propose a contract with a larger max_file_bytes."


class FileTerms(NamedTuple):
    """What a contract admits. `most` is None if the platform has yet to choose it."""

    most: int | None
    used: int
    has_schema: bool

    @classmethod
    def of(cls, contract: Contract) -> "FileTerms":
        return cls(
            contract.max_file_bytes, contract.file_bytes, contract.message_schema is not None
        )

    @classmethod
    def proposed(cls, terms: Mapping[str, Any]) -> "FileTerms":
        most, has_schema = terms.get("max_file_bytes"), terms.get("message_schema") is not None
        if most is None and has_schema:
            most = 0
        return cls(most if isinstance(most, int) else None, 0, has_schema)

    def require_room(self, more: int) -> None:
        if self.most == 0:
            message = f"This contract takes no files: its max_file_bytes is 0. {_OTHER_CONTRACT}"
            raise _file_limit(message, "max_file_bytes")
        if self.most is not None and self.used + more > self.most:
            raise _file_limit(
                f"The files need {more:,} bytes or more, and this contract has "
                f"{self.most - self.used:,} left of its max_file_bytes. {_OTHER_CONTRACT}",
                "max_file_bytes",
            )

    def require_long_text(self, limit: int) -> None:
        if self.most == 0 or self.has_schema:
            why = "has a schema" if self.has_schema else "takes no files"
            raise _too_large(
                f"The text is too long for a message of {limit:,} bytes, and cannot travel as a "
                f"file, because this contract {why}. Its sender can split it into several "
                "messages, or use a contract that takes files and has no schema.",
                limit,
            )


def require_files(files: Sequence[OpenFile | File], limits: SizeLimits) -> None:
    if len(files) > limits.max_files:
        raise _file_limit(
            f"A message has at most {limits.max_files} files, and this one would have "
            f"{len(files)}. Send several messages, or an archive.",
            "A2A_FILES_PER_MESSAGE",
        )
    for file in files:
        if isinstance(file, OpenFile) and file.size > limits.max_file_bytes:
            raise _file_limit(
                f"{file.name} has {file.size:,} bytes, and a file may have "
                f"{limits.max_file_bytes:,} (A2A_MAX_FILE_BYTES). Compress or split it.",
                "A2A_MAX_FILE_BYTES",
            )


def body_too_large(body: Mapping[str, Any], limit: int, terms: FileTerms) -> Refused:
    """Return the error for a body that does not fit, even with its long text moved out."""
    size, content = long_text.json_size(body), body["content"]
    way_out = "Its sender can attach it as a file."
    if terms.most is not None and terms.used + size > terms.most:
        room = f"only {terms.most - terms.used:,} more bytes of" if terms.most else "no"
        way_out = (
            f"This contract takes {room} files, so its sender can split it into several messages, "
            "or attach it in a contract with a larger max_file_bytes."
        )
    if 2 * long_text.json_size(content) < size:
        advice = "Most of it is not its content, but its extras, terms or files' names."
    elif text_of(content) is not None:
        advice = (
            "Longer text travels as a file, if it is in few parts and has up to "
            f"{long_text.MAX_BYTES:,} bytes. {way_out}"
        )
    else:
        advice = f"Only text can be longer than that, and this is JSON. {way_out}"
    return _too_large(f"The message has {size:,} bytes, and may have {limit:,}. {advice}", limit)


def _too_large(message: str, limit: int) -> Refused:
    return Refused(message, 413, {"code": "BODY_TOO_LARGE", "limit_bytes": limit})


def _file_limit(message: str, limit: str) -> Refused:
    return Refused(message, 413, {"code": "FILE_LIMIT", "limit": limit})
