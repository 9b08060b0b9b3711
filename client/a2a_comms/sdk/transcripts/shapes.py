"""The members that each part of a transcript must have, and no others."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from a2a_comms.sdk.errors import BadTranscript


@dataclass(frozen=True)
class _OrNull:
    shape: Any


_HASH = re.compile(r"[0-9a-f]{64}")
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORD = re.compile(r"[\w-]+", re.ASCII)
_KINDS = {str: "text", int: "a whole number", dict: "an object", datetime: "a time with its zone"}

_TERMS = {
    "format": _WORD,
    "id": _ID,
    "title": str,
    "description": _OrNull(str),
    "parties": [{"id": _ID, "name": str}],
    "max_turns": int,
    "message_schema": _OrNull(str),
    "schema_dialect": _OrNull(_WORD),
    "created_at": datetime,
    "expires_at": datetime,
}
_MESSAGE = {
    "turn_number": int,
    "id": _ID,
    "sender_id": _ID,
    "message_type": _WORD,
    "reply_to": _OrNull(_ID),
    "created_at": datetime,
    "content": _OrNull(str),
    "salt": _OrNull(_WORD),
    "content_digest": _HASH,
    "hash": _HASH,
    "redaction": _OrNull({"at": datetime, "by": str, "reason": str}),
}
_HEAD = {
    "as_of": datetime,
    "terms_hash": _HASH,
    "answers": [{"id": _ID, "status": _WORD, "answered_at": _OrNull(datetime)}],
    "status": _WORD,
    "close_reason": _OrNull(str),
    "closed_at": _OrNull(datetime),
    "turns": int,
    "chain_head": _HASH,
    "redacted_turns": [int],
    "redactions_hash": _HASH,
    "keys": [dict],
}
_FILE = {"sha256": _HASH, "name": str, "media_type": _OrNull(str), "size": int}

# These three have a shape for each version of the format.
TERMS = {1: _TERMS, 2: {**_TERMS, "max_file_bytes": int}}
MESSAGE = {
    1: _MESSAGE,
    2: {
        **_MESSAGE,
        "task_id": _OrNull(_ID),
        "task_state": _OrNull(_WORD),
        "files": [_FILE],
        "a2a": _OrNull(str),
        "extras": _OrNull(str),
    },
}
HEAD = {1: _HEAD, 2: {**_HEAD, "tasks_of": [_ID], "ended_tasks": int, "tasks_hash": _HASH}}
TASK = {
    "id": _ID,
    "caller_id": _ID,
    "agent_id": _ID,
    "first_turn": _OrNull(int),
    "state": _WORD,
    "end_reason": _OrNull(str),
    "ended_at": datetime,
}
SIGNATURE = {"kid": _WORD, "value": _WORD}


def require(value: Any, shape: Any, where: str) -> None:
    """Raise `BadTranscript` unless `value` has the shape. The place is named as jq would."""
    if isinstance(shape, _OrNull):
        if value is not None:
            require(value, shape.shape, where)
    elif isinstance(shape, dict):
        require(value, dict, where)
        for name in value:
            if name not in shape:
                raise BadTranscript(f"{where} has {name!r:.60}, which the platform did not sign.")
        for name, inner in shape.items():
            if name not in value:
                raise BadTranscript(f"{where}.{name} is missing.")
            require(value[name], inner, f"{where}.{name}")
    elif isinstance(shape, list):
        if not isinstance(value, list):
            raise BadTranscript(f"{where} must be an array.")
        for index, item in enumerate(value):
            require(item, shape[0], f"{where}[{index}]")
    elif not _fits(value, shape):
        raise BadTranscript(f"{where} must be {_KINDS.get(shape, 'spelt as the format defines')}.")


def _fits(value: Any, shape: Any) -> bool:
    try:
        if isinstance(shape, re.Pattern):
            return bool(shape.fullmatch(value))
        if shape is datetime:
            return datetime.fromisoformat(value).tzinfo is not None
    except (TypeError, ValueError):
        return False
    return type(value) is shape
