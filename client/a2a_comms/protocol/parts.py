"""Converts between the parts of an A2A 1.0 message and the content of a contract's message."""

from collections.abc import Callable
from typing import Any

Part = dict[str, Any]


def bare_text(content: object) -> str | None:
    """Return the text of content that is only `{"text": ...}`, and None for any other."""
    match content:
        case {"text": str(text), **rest} if not rest:
            return text
    return None


def to_content(parts: list[Part]) -> Any:
    match parts:
        case [{"text": str(text)}]:
            return {"text": text}
        case [{"data": dict() | list() as data}]:
            return data
    return {"parts": parts}


def from_content(content: Any, checked: Callable[[list[Any]], list[Part] | None]) -> list[Part]:
    """Return the parts for `content`. `checked` vets a list of parts that the content holds.

    Content whose list is not accepted becomes one data part, like any other JSON.
    """
    if (text := bare_text(content)) is not None:
        return [{"text": text}]
    match content:
        case {"parts": list(given), **rest} if not rest and (parts := checked(given)):
            return parts
    return [{"data": content}]
