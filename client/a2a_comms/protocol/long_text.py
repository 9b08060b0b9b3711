"""Lets text that is too long for a message travel as a file, and be text again at the other end.

The content then has `{"text_file": SHA256}` in place of `{"text": ...}`, as a whole or in one of
its `parts`. Such a marker counts only if the message has that file.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from a2a_comms.protocol import exact_json

F = TypeVar("F", bound=Mapping[str, Any])

#: The most for all the texts of one message together.
MAX_BYTES = 10 * 1024 * 1024
NAME = "message.txt"
MEDIA_TYPE = "text/plain; charset=utf-8"

_TEXT, _MARKER = "text", "text_file"


def move_out(content: Any, room: int) -> tuple[Any, list[bytes]]:
    """Move the longest texts out until the JSON fits in `room` bytes, or none is left to move.

    Attach one file for each text that is returned, even if two are the same.
    """
    excess = json_size(content) - room
    if excess <= 0:
        return content, []
    parts = _parts(content)
    moved: dict[int, bytes] = {}
    texts, budget = _values(parts, _TEXT), MAX_BYTES
    for index in sorted(texts, key=lambda index: -len(texts[index])):
        try:
            data = texts[index].encode()
        except UnicodeEncodeError:
            continue
        marked = _swapped(parts[index], _TEXT, _MARKER, hashlib.sha256(data).hexdigest())
        saved = json_size(parts[index]) - json_size(marked)
        if saved > 0 and len(data) <= budget:
            parts[index], moved[index] = marked, data
            excess, budget = excess - saved, budget - len(data)
        if excess <= 0:
            break
    return _rebuilt(content, parts) if moved else content, [moved[at] for at in sorted(moved)]


def digests(content: Any) -> list[str]:
    """Return the digests that the content's markers name."""
    return list(_values(_parts(content), _MARKER).values())


def restore(content: Any, files: Sequence[F], read: Callable[[str], bytes]) -> tuple[Any, list[F]]:
    """Return the content with its text, and the files that remain.

    A file that is not UTF-8 stays a file. Each file fills one marker, and only until the texts have
    `MAX_BYTES`, so that a small message with many markers cannot grow without bound.
    """
    parts, left, budget = _parts(content), list(files), MAX_BYTES
    texts: dict[str, str | None] = {}
    for index, digest in _values(parts, _MARKER).items():
        found = [at for at, file in enumerate(left) if file["sha256"] == digest]
        if not found or left[found[0]]["size"] > budget:
            continue
        budget -= left[found[0]]["size"]
        if digest not in texts:
            texts[digest] = _decoded(read(digest))
        if (text := texts[digest]) is not None:
            parts[index] = _swapped(parts[index], _MARKER, _TEXT, text)
            # The sender may also have attached the same bytes under a name of its own.
            del left[max(found, key=lambda at: (left[at].get("name") == NAME, at))]
    return _rebuilt(content, parts) if len(left) < len(files) else content, left


def json_size(value: object) -> int:
    """Return the bytes that `value` takes in a request's body."""
    return len(exact_json.dumps(value).encode(errors="surrogatepass"))


def _parts(content: Any) -> list[Any]:
    """Return, in a new list, the objects of the content that may hold a text or a marker."""
    match content:
        case {"parts": list(parts), **rest} if not rest:
            return list(parts)
        case Mapping() if len(content) == 1:
            return [content]
    return []


def _rebuilt(content: Mapping[str, Any], parts: list[Any]) -> Any:
    return {"parts": parts} if "parts" in content else parts[0]


def _values(parts: list[Any], key: str) -> dict[int, str]:
    """Return the string under `key` by its part's index. A part that has both keys is left out."""
    return {
        index: part[key]
        for index, part in enumerate(parts)
        if isinstance(part, Mapping)
        and isinstance(part.get(key), str)
        and not (_TEXT in part and _MARKER in part)
    }


def _swapped(part: Mapping[str, Any], old: str, new: str, value: str) -> dict[str, Any]:
    return dict((new, value) if key == old else (key, each) for key, each in part.items())


def _decoded(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
