"""Leaves out the progress that does not fit beside an answer, so that it cannot cost the answer."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from a2a_comms.protocol import long_text
from a2a_comms.protocol.a2a import codec
from a2a_comms.protocol.a2a.codec import Encoded, Turn
from a2a_comms.protocol.a2a.objects import Object

NOTICE = "Some of what the agent said on the way did not fit in a message, and was left out."

_OTHER_BYTES = 1000  # This is kept free for the notice, and for a send's other fields.
_FILE_ENTRY_BYTES = 120  # A file's entry in a send has this much beside its name and type.
_LARGE_BYTES = 4000


class Room(NamedTuple):
    """What one message may hold."""

    bytes: int
    files: int


def thinned(turn: Turn, room: Room, encode: Callable[[Turn], Encoded]) -> Turn:
    """Keep as much of the history as fits. Large data goes first, then the oldest, then files."""
    # A question that is only in the history is its last message.
    optional = len(turn.history) - (not (turn.artifacts or turn.status or turn.message))
    places = sorted(range(optional), key=lambda at: _worth(turn.history[at]))
    if not room.files:
        places.sort(key=lambda at: not _has_file(turn.history[at]))

    def without(count: int, whole: Turn) -> Turn:
        dropped = set(places[:count])
        kept = [each for at, each in enumerate(whole.history) if at not in dropped]
        return replace(whole, history=kept)

    light = turn.changed(_without_bytes)
    content = encode(without(len(places), light)).content

    def fits(count: int) -> bool:
        encoded = encode(without(count, light))
        return encoded.content == content and _fits(encoded, room)

    count = 0 if fits(0) else bisect_left(range(len(places) + 1), True, key=fits)
    turn = without(count, turn)
    if count > len(places) and codec.ARTIFACT_UPDATES in turn.fields:
        turn.fields = {k: v for k, v in turn.fields.items() if k != codec.ARTIFACT_UPDATES}
    elif not (count and places):
        return turn
    metadata = turn.fields.get("metadata", {}) | {"a2a-comms": {"notice": NOTICE}}
    return replace(turn, fields=turn.fields | {"metadata": metadata})


def _worth(message: Object) -> tuple[bool, bool]:
    others = [part for part in message["parts"] if "raw" not in part and "text" not in part]
    return _has_file(message), long_text.json_size(message | {"parts": others}) < _LARGE_BYTES


def _has_file(message: Object) -> bool:
    return any("raw" in part for part in message["parts"])


def _without_bytes(holder: Object) -> Object:
    parts = [part | {"raw": ""} if "raw" in part else part for part in holder["parts"]]
    return holder | {"parts": parts}


def _fits(encoded: Encoded, room: Room) -> bool:
    content, files, extras = encoded
    entries = sum(long_text.json_size(each[1:]) + _FILE_ENTRY_BYTES for each in files)
    left = room.bytes - _OTHER_BYTES - entries - long_text.json_size(extras)
    content, texts = long_text.move_out(content, left)
    left -= 2 * _FILE_ENTRY_BYTES * len(texts)
    return long_text.json_size(content) <= left and len(files) + len(texts) <= room.files
