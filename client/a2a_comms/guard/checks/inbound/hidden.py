"""Finds characters that make a text say one thing to a person and another to a model."""

import re
from typing import Any

from a2a_comms.guard.checks.text import folding, strings
from a2a_comms.guard.checks.text.patterns import Pattern, Patterns

_ZERO_WIDTH = "[\u200b-\u200f\u2060-\u2064\ufeff\u180e\u034f\u115f\u1160\u3164]"
_LATIN = "[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f]"
_CYRILLIC = f"[{folding.CYRILLIC_LOOK_ALIKES}{folding.CYRILLIC_LOOK_ALIKES.upper()}]"
_GREEK = f"[{folding.GREEK_LOOK_ALIKES}{folding.GREEK_LOOK_ALIKES.upper()}]"
_OMICRON_OR_CAPITAL = f"[\u03bf{folding.GREEK_LOOK_ALIKES.upper()}]"
MIXED = "a word of mixed scripts"
_EMBEDDING = "direction controls in text that runs one way"
_TRICKS = Patterns(
    [
        ("tag characters", "[\U000e0000-\U000e007f]"),
        ("a direction override", "[\u202d\u202e]"),
        (_EMBEDDING, "[\u202b\u2067]"),
        ("zero-width characters inside a word", f"{_LATIN}{_ZERO_WIDTH}+{_LATIN}"),
        ("a run of invisible characters", f"(?:{_ZERO_WIDTH}|[\ufe00-\ufe0f]){{6}}"),
        ("a run of invisible characters", "[\U000e0100-\U000e01ef]{2}"),
        # Two harmless cases are left out: a Greek letter at either end of a scientific word, and
        # the \n of source code before a word.
        (
            MIXED,
            f"{_LATIN}(?:{_CYRILLIC}|{_GREEK})+{_LATIN}"
            f"|{_LATIN}{{2}}(?:{_CYRILLIC}|{_OMICRON_OR_CAPITAL})"
            f"|(?:{_CYRILLIC}|{_OMICRON_OR_CAPITAL}){_LATIN}{{2}}",
        ),
    ],
    unicode=True,
)
_RIGHT_TO_LEFT = Pattern("[\u0590-\u08ff]", unicode=True)
# The flags of England, Scotland and Wales are the one ordinary use of tag characters.
_FLAG = "\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f"
_FLAGS = re.compile(_FLAG)
_JOINING = (
    "[\u0600-\u0dff\u1000-\u109f\u1780-\u18af\u2000-\u200a\u2010-\u2bff\U0001f000-\U0001faff]"
)
_NEEDED_OR_SUSPECT = re.compile(
    rf"({_FLAG}|{_JOINING}\ufe0f?[\u200c\u200d]|[^A-Za-z\ufe00-\ufe0f][\ufe0e\ufe0f])"
    r"|[^\t\n\r -~](?<!\w)|[\u115f\u1160\u3164\uffa0]"
)


def find_tricks(text: bytes) -> list[str]:
    if text.isascii() or not _TRICKS.found_in(text):
        return []
    tricks = _TRICKS.found_in(_FLAGS.sub("", text.decode(errors="ignore")).encode())
    return [trick for trick in tricks if trick != _EMBEDDING or not _RIGHT_TO_LEFT.occurs_in(text)]


def escape_invisible(value: Any) -> Any:
    """Return `value` with invisible characters escaped, except those that emoji or scripts need."""
    return strings.map_strings(value, lambda text: _NEEDED_OR_SUSPECT.sub(_escape, text))


def _escape(match: re.Match[str]) -> str:
    needed = match[1] or ""
    # In a sequence that emoji or scripts need, only the first character can be harmful.
    first = match[0][0]
    is_control = first < " " or "\x7f" <= first <= "\x9f" or "\ud800" <= first <= "\udfff"
    if is_control or folding.is_invisible(first):
        first = first.encode("unicode_escape").decode()
    return first + needed[1:]
