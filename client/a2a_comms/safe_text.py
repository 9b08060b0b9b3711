"""Makes a peer's text harmless to show: nothing in it can move the cursor, hide, or reorder."""

import json
import unicodedata
from collections.abc import Callable

from a2a_comms.protocol import exact_json

# Controls, formatting marks (among them the direction overrides), surrogates and line breaks.
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Emoji and several scripts cannot be written without the two joiners.
_JOINERS = "\u200c\u200d"


def one_line(text: str) -> str:
    """Return `text` with every hidden character, even tabs and line breaks, spelt as an escape."""
    return _replace_hidden(text, lambda character: character.encode("unicode_escape").decode())


def lines(text: str) -> list[str]:
    """Return the safe lines of `text`, for a caller that sets each apart from its own output."""
    return [one_line(line.expandtabs(4)) for line in text.replace("\r\n", "\n").split("\n")]


def visible(text: str) -> str:
    """Escape hidden characters as `one_line` does, but keep line feeds and tabs."""
    return "\n".join("\t".join(map(one_line, line.split("\t"))) for line in text.split("\n"))


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def as_json(value: object, *, indent: bool = False) -> str:
    """Return JSON that parses back to exactly `value`, with every hidden character escaped."""
    return "\n".join(
        _replace_hidden(line, lambda character: json.dumps(character)[1:-1])
        for line in exact_json.dumps(value, indent=indent).split("\n")
    )


def _replace_hidden(text: str, escape: Callable[[str], str]) -> str:
    if text.isprintable():
        return text
    return "".join(escape(character) if _is_hidden(character) else character for character in text)


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in _HIDDEN_CATEGORIES and character not in _JOINERS
