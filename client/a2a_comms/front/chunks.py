"""Tells the chunks of one text from separate texts, and joins them."""

from collections.abc import Callable
from itertools import pairwise

from a2a_comms.protocol import long_text
from a2a_comms.protocol.a2a.codec import SHORT_TEXT_BYTES
from a2a_comms.protocol.a2a.objects import LABELS, Object

_MAX_SEPARATE_TEXTS = 100  # More texts than this in a row can only be the chunks of one.
_MAX_LONG_TEXTS = 20  # Each long text takes a file, and by default a message has this many.
_MAX_TOKEN_LENGTH = 4  # A language without spaces is streamed in chunks of about this length.


def can_join(first: Object, second: Object) -> bool:
    """Whether both parts are text, with the same labels."""
    same = ((first.get(name) or None) == (second.get(name) or None) for name in LABELS)
    return "text" in first and "text" in second and all(same)


def joined(run: list[Object]) -> Object:
    if not run[1:]:
        return run[0]
    # JavaScript counts UTF-16 units, so it may cut between the two halves of one character.
    units = "".join(part["text"] for part in run).encode("utf-16-le", "surrogatepass")
    return run[0] | {"text": units.decode("utf-16-le", "surrogatepass")}


def rows(parts: list[Object]) -> list[list[Object]]:
    """Group the neighbouring texts that have the same labels."""
    found: list[list[Object]] = []
    for part in parts:
        if found and can_join(found[-1][-1], part):
            found[-1].append(part)
        else:
            found.append([part])
    return found


def guessed_runs(parts: list[Object]) -> list[list[Object]]:
    """Group chunks that no stream has shown. That loses the cuts, so only if they would not fit."""
    return _runs(
        parts, lambda row: len(row) > _MAX_LONG_TEXTS and _are_chunks(row) and not _is_short(row)
    )


def are_one_short_text(parts: list[Object]) -> bool:
    return len(rows(parts)) == 1 and _are_chunks(parts) and _is_short(parts)


def with_last_joined(messages: list[Object]) -> list[Object]:
    """Make one message of those at the end, if they seem to be the chunks of one."""
    parts = [part for each in messages for part in each["parts"]]
    if len(messages) > _MAX_SEPARATE_TEXTS:
        return [messages[-1] | {"parts": list(map(joined, _runs(parts, _are_chunks)))}]
    row = rows(parts)[-1]
    are_lone = all(len(each["parts"]) == 1 for each in messages[-len(row) :])
    are_tokens = len(row) > 2 and len(joined(row)["text"]) <= _MAX_TOKEN_LENGTH * len(row)
    if are_lone and (_has_cut_at_a_space(row) or are_tokens):
        return [*messages[: -len(row)], messages[-1] | {"parts": [joined(row)]}]
    return messages


def _runs(parts: list[Object], is_run: Callable[[list[Object]], bool]) -> list[list[Object]]:
    return [run for row in rows(parts) for run in ([row] if is_run(row) else [[p] for p in row])]


def _is_short(parts: list[Object]) -> bool:
    return long_text.json_size(parts) <= SHORT_TEXT_BYTES


def _are_chunks(row: list[Object]) -> bool:
    return len(row) > _MAX_SEPARATE_TEXTS or (len(row) > 2 and _has_cut_at_a_space(row))


def _has_cut_at_a_space(row: list[Object]) -> bool:
    """A text that is streamed is soon cut beside a space, and separate texts rarely touch one."""
    return any(" " in first["text"][-1:] + second["text"][:1] for first, second in pairwise(row))
