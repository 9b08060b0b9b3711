"""Content as a person reads it."""

from a2a_comms import safe_text


def bare_text(content: object) -> str | None:
    match content:
        case {"text": str(text), **rest} if not rest:
            return text
    return None


def readable(content: object, *, indent: bool = True) -> str:
    """Bare text as it is, and all else as JSON. It is a peer's, and not yet made safe."""
    text = bare_text(content)
    return safe_text.as_json(content, indent=indent) if text is None else text
