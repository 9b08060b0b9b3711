"""Puts long text, which travels as a file, back into the messages that a result holds."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from a2a_comms import safe_text
from a2a_comms.protocol import long_text
from a2a_comms.sdk.errors import BadFile, NotFound
from a2a_comms.sdk.files import downloads
from a2a_comms.sdk.models import File, Message, Model
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, M, Plan, Runner

log = logging.getLogger("a2a_comms")


def fetch(call: Call[M]) -> Plan[M]:
    """Make the call, and restore the text of its result."""
    result: M = yield call
    return (yield from restore(result))


def restore(
    result: M,
    run: Runner = calls.directly,
    known: Mapping[str, bytes] | None = None,
    *,
    strict: bool = False,
) -> Plan[M]:
    """Download the texts that are not `known`, and return the result with them.

    Unless `strict`, a text that is gone or damaged stays a file, so that it cannot stop a list.
    """
    texts = dict(known or {})
    for message in _messages(result):
        for file in _text_files(message):
            if file.sha256 in texts:
                continue
            try:
                texts[file.sha256] = yield from downloads.read(message.contract_id, file, run)
            except (BadFile, NotFound) as error:
                if strict:
                    raise
                cause = safe_text.one_line(error.message)
                log.warning("The text of turn %d is missing. %s", message.turn_number, cause)
    return filled(result, texts)


def filled(result: M, texts: Mapping[str, bytes]) -> M:
    """Return the result with those of its texts that are at hand, by their digests."""
    if not texts:
        return result
    if isinstance(result, Message):
        at_hand = [file.raw for file in result.files if file.sha256 in texts]
        content, left = long_text.restore(result.content, at_hand, texts.__getitem__)
        used = set(map(id, at_hand)) - set(map(id, left))
        files = [file.raw for file in result.files if id(file.raw) not in used]
        return result.from_json(result.raw | {"content": content, "files": files})
    inner: dict[str, Any] = {name: filled(each, texts) for name, each in _models(result).items()}
    raw = result.raw | {name: each.raw for name, each in inner.items()}
    return replace(result, raw=raw, **inner)


def _text_files(message: Message) -> list[File]:
    """Return the files that restoring would read, which a trial with empty texts shows."""
    by_digest, wanted = {file.sha256: file for file in message.files}, []

    def note(digest: str) -> bytes:
        wanted.append(by_digest[digest])
        return b""

    if message.files:
        long_text.restore(message.content, [file.raw for file in message.files], note)
    return wanted


def _messages(result: Model) -> Iterator[Message]:
    if isinstance(result, Message):
        yield result
    else:
        for each in _models(result).values():
            yield from _messages(each)


def _models(result: Model) -> dict[str, Model]:
    values = {each.name: getattr(result, each.name) for each in fields(result)}
    return {name: value for name, value in values.items() if isinstance(value, Model)}
