"""Content as a person reads it."""

from a2a_comms import safe_text


def readable(content: object, *, indent: bool = True) -> str:
    """Bare text as it is, and all else as JSON. It is a peer's, and not yet made safe."""
    match content:
        case {"text": str(text), **rest} if not rest:
            return text
    return safe_text.as_json(content, indent=indent)
