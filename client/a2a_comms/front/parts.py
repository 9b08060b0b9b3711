"""Between a message's content and the parts of an A2A 1.0 message."""

from typing import Any

from a2a_comms import contents

Part = dict[str, Any]


def as_content(parts: list[Part]) -> Any:
    match parts:
        case [{"text": str(text)}]:
            return {"text": text}
        case [{"data": dict() | list() as data}]:
            return data
    return {"parts": parts}


def as_request(content: Any) -> list[Part]:
    """Only text and data: a peer must not hand a server a file, or an address to fetch."""
    if (text := contents.bare_text(content)) is not None:
        return [{"text": text}]
    match content:
        case {"parts": [_, *_] as parts, **rest} if not rest and all(map(_is_plain, parts)):
            return list(parts)
    return [{"data": content}]


def _is_plain(part: object) -> bool:
    labels = {"mediaType": str, "filename": str, "metadata": dict}
    if not isinstance(part, dict) or ("text" in part) == ("data" in part):
        return False
    kinds = labels | {"text": str, "data": object}
    return all(name in kinds and isinstance(value, kinds[name]) for name, value in part.items())
