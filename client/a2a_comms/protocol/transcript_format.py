"""The transcript format, for client and server: what is hashed, signed and written."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any

FORMAT = "a2a-transcript-v1"
TERMS_FORMAT = "a2a-terms-v1"

Record = Mapping[str, Any]


def canonical(value: object) -> bytes:
    """Return the RFC 8785 form of a value that has no fractions and only ASCII keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def terms_hash(terms: Record) -> str:
    return sha256(canonical(terms)).hexdigest()


def content_digest(salt: str, content: str) -> str:
    return sha256(f"{salt}\n{content}".encode()).hexdigest()


def link(previous: str, message: Record) -> str:
    """Return a message's `hash`. The server computes the same in SQL as the message is sent."""
    lines = [
        "a2a-message-v1",
        previous,
        str(message["turn_number"]),
        message["id"],
        message["sender_id"],
        message["message_type"],
        message["reply_to"] or "",
        message["created_at"],
        message["content_digest"],
    ]
    return sha256("\n".join(lines).encode()).hexdigest()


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


def signed_bytes(head: Record) -> bytes:
    return f"{FORMAT}\n".encode() + canonical(head)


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
    terms: Record, messages: Iterable[Record], conclude: Callable[[], tuple[Record, Record]]
) -> Iterator[bytes]:
    """Yield the file by lines. `conclude` gives the head and its signature after the messages.

    It is all printable ASCII, so neither a terminal nor a change of code page can misread it.
    """
    yield f'{{"format":"{FORMAT}",\n"terms":{_compact(terms)},\n"messages":['.encode()
    for number, message in enumerate(messages):
        yield (b",\n" if number else b"\n") + _compact(message).encode()
    head, signature = map(_compact, conclude())
    yield f'\n],\n"head":{head},\n"signature":{signature}}}\n'.encode()


def _compact(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"))
