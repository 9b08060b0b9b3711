"""The transcript format, for client and server: what is hashed, signed and written.

A contract keeps the version under which it was proposed, so every version stays in use.
"""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any

VERSIONS = (1, 2)

Record = Mapping[str, Any]

_LINKED_V1 = (
    "turn_number", "id", "sender_id", "message_type", "reply_to", "created_at", "content_digest",
)  # fmt: skip
_LINKED = (*_LINKED_V1, "task_id", "task_state")


def transcript_name(version: int) -> str:
    return f"a2a-transcript-v{version}"


def terms_name(version: int) -> str:
    return f"a2a-terms-v{version}"


def canonical(value: object) -> bytes:
    """Return the RFC 8785 form of a value that has no fractions and only ASCII keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def terms_hash(terms: Record) -> str:
    return sha256(canonical(terms)).hexdigest()


def content_digest(version: int, message: Record) -> str:
    """Return the salted digest of all that a redaction erases."""
    if version == 1:
        return _text_hash(f"{message['salt']}\n{message['content']}")
    texts = {name: message[name] for name in ("content", "a2a", "extras")}
    hashes = {name: _text_hash(text) for name, text in texts.items() if text is not None}
    return _members_hash({"salt": message["salt"], "files": message["files"] or None, **hashes})


def link(version: int, previous: str, message: Record) -> str:
    """Return a message's `hash`. The server computes the same in SQL as the message is sent."""
    if version == 1:
        lines = (str(message[name] or "") for name in _LINKED_V1)
        return _text_hash("\n".join(["a2a-message-v1", previous, *lines]))
    linked = {name: message[name] for name in _LINKED}
    return _members_hash({"format": "a2a-message-v2", "previous": previous, **linked})


def ending_hash(task: Record) -> str:
    """Return the hash of how a task ended. The server computes the same in SQL."""
    return _members_hash(task)


class Redactions:
    """Collects the redacted turns and their hash from the messages, as the head states them."""

    def __init__(self) -> None:
        self.turns: list[int] = []
        self._digest = sha256()

    def add(self, message: Record) -> None:
        if message["redaction"] is not None:
            self.turns.append(message["turn_number"])
            self._digest.update(canonical(message["redaction"]) + b"\n")

    @property
    def hash(self) -> str:
        return self._digest.hexdigest()


def signed_bytes(version: int, head: Record) -> bytes:
    return f"{transcript_name(version)}\n".encode() + canonical(head)


def endorsed_bytes(kid: str) -> bytes:
    """Return the bytes that a signing key signs to vouch for its successor `kid`."""
    return f"a2a-key-v1\n{kid}".encode()


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def from_base64url(text: str) -> bytes:
    """Decode base64url. Any other spelling is a `ValueError`, as decoders overlook stray bits."""
    data = base64.urlsafe_b64decode(text + "==")
    if base64url(data) != text:
        raise ValueError("not base64url")
    return data


def document(
    version: int,
    terms: Record,
    messages: Iterable[Record],
    tasks: Iterable[Record],
    conclude: Callable[[], tuple[Record, Record]],
) -> Iterator[bytes]:
    """Yield the file by lines. `conclude` gives the head and its signature after all the rest.

    It is all printable ASCII, so neither a terminal nor a change of code page can misread it.
    """
    yield f'{{"format":"{transcript_name(version)}",\n"terms":{_compact(terms)},\n'.encode()
    yield from _array("messages", messages)
    if version > 1:
        yield from _array("tasks", tasks)
    head, signature = map(_compact, conclude())
    yield f'"head":{head},\n"signature":{signature}}}\n'.encode()


def _array(name: str, records: Iterable[Record]) -> Iterator[bytes]:
    yield f'"{name}":['.encode()
    for number, record in enumerate(records):
        yield (b",\n" if number else b"\n") + _compact(record).encode()
    yield b"\n],\n"


def _text_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _members_hash(members: Record) -> str:
    """Hash the members that are not null, so that a new optional one changes no earlier hash."""
    present = {name: value for name, value in members.items() if value is not None}
    return sha256(canonical(present)).hexdigest()


def _compact(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"))
