"""Reads and rewrites the strings of a JSON value, including its keys."""

import json
from collections.abc import Callable, Iterator
from typing import Any

_MAX_PATH_LENGTH = 200


def with_paths(value: object) -> Iterator[tuple[str, str]]:
    """Yield each string with its path, such as `$.files[0].name`. A key has its value's path."""
    pending = [("$", value)]
    while pending:
        path, item = pending.pop()
        path = path[:_MAX_PATH_LENGTH]
        if isinstance(item, str):
            yield path, item
        elif isinstance(item, dict):
            for key, inner in reversed(item.items()):
                below = path + _step(str(key))
                pending += [(below, inner), (below, str(key))]
        elif isinstance(item, list | tuple):
            pending += reversed([(f"{path}[{at}]", inner) for at, inner in enumerate(item)])


def values_and_keys(value: object) -> tuple[bytes, bytes]:
    """Return the values and the keys as two texts, so that a phrase split over values is joined."""
    values: list[str] = []
    keys: list[str] = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            values.append(item)
        elif isinstance(item, dict):
            keys += map(str, item)
            pending += reversed(item.values())
        elif isinstance(item, list | tuple):
            pending += reversed(item)
        elif item is not None:
            values.append(str(item))
    return utf8("\n".join(values)), utf8(";\n".join(dict.fromkeys(keys)))


def all_text(value: object) -> bytes:
    return b"\n;\n".join(filter(None, values_and_keys(value)))


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of `value` with `change` applied to each string, at any depth."""
    top = [value]
    pending: list[tuple[Any, Any]] = [(top, 0)]
    while pending:
        holder, at = pending.pop()
        item = holder[at]
        if isinstance(item, str):
            holder[at] = change(item)
        elif isinstance(item, dict):
            holder[at] = copy = {}
            for count, (key, inner) in enumerate(item.items()):
                name = change(str(key))
                copy[f"{name} ({count})" if name in copy else name] = inner
            pending += [(copy, key) for key in copy]
        elif isinstance(item, list | tuple):
            holder[at] = list(item)
            pending += [(holder[at], index) for index in range(len(item))]
    return top[0]


def utf8(text: str) -> bytes:
    """Encode `text`, and drop lone surrogates, which JSON can hold and UTF-8 cannot."""
    return text.encode(errors="ignore")


def _step(key: str) -> str:
    short = key[:40]
    return f".{short}" if short.isascii() and short.isidentifier() else f"[{json.dumps(short)}]"
