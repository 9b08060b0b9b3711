"""Recognises content that is plain text. `a2a/codec.py` converts all other content to parts."""


def bare_text(content: object) -> str | None:
    """Return the text of content that is only `{"text": ...}`, and None for any other."""
    match content:
        case {"text": str(text), **rest} if not rest:
            return text
    return None
