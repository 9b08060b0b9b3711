"""Text that travels as a file: fetching it within the guard's limits, and cutting it short."""

from hashlib import sha256
from typing import Any

from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.checks.text import strings
from a2a_comms.protocol import long_text
from a2a_comms.sdk.files import texts
from a2a_comms.sdk.models import Message

MAX_BYTES = 2**20
#: A peer can send one file again and again at no cost, so the contract's own limit is not enough.
MAX_CONVERSATION_BYTES = 64 * 2**20
#: A text up to this size may have come within its message.
SHORT_BYTES = 64 * 2**10

_ALWAYS_KEPT = 200


def fetch(platform: Platform, message: Message) -> Message | None:
    """Return the message with its text, or None if that is too long or cannot be read."""
    size = max(_size_in_files(message), len(strings.values_and_keys(message.content)[0]))
    if size > MAX_BYTES or (size > SHORT_BYTES and size > _room(platform, message.contract_id)):
        return None
    whole = platform.client.with_text(message)
    return None if _size_in_files(whole) else whole


def restore_from(content: Any, message: Message) -> Message:
    """Return the message with those of its texts that `content` holds, and download none."""
    if not long_text.digests(message.content):
        return message
    known = (strings.utf8(text) for _, text in strings.with_paths(content))
    return texts.filled(message, {sha256(text).hexdigest(): text for text in known})


def cut(content: Any, most: int) -> Any:
    """Return the content with about `most` characters in all, and with each cut marked."""

    def shorten(text: str) -> str:
        nonlocal most
        kept = max(most, _ALWAYS_KEPT)
        most -= len(text)
        return (
            text if len(text) <= kept else f"{text[:kept]}… and {len(text) - kept} more characters"
        )

    return strings.map_strings(content, shorten)


def _room(platform: Platform, contract_id: str) -> int:
    conversations = platform.broker.conversations
    known = conversations.contract(contract_id)
    ids = [each.id for each in conversations.contracts(known.conversation)] if known else []
    return MAX_CONVERSATION_BYTES - platform.broker.messages.size(ids or [contract_id])


def _size_in_files(message: Message) -> int:
    sizes = {file.sha256: file.size for file in message.files}
    return sum(sizes.get(digest, 0) for digest in long_text.digests(message.content))
