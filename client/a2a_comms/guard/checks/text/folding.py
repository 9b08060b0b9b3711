"""Normalises text: removes accents and invisible characters, and replaces look-alike letters."""

import re
import string
import unicodedata

CYRILLIC_LOOK_ALIKES = (
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04bb\u0501\u051b\u051d\u04cf"
    "\u0432\u043a\u043c\u043d\u0442"
)
GREEK_LOOK_ALIKES = "\u03b1\u03b9\u03ba\u03bd\u03bf\u03c1\u03c5\u03c7\u03c4\u03b5"
_LOOK_ALIKES = {
    **dict(zip(CYRILLIC_LOOK_ALIKES, "aeopcyxsijhdqwlbkmht", strict=True)),
    **dict(zip(CYRILLIC_LOOK_ALIKES.upper(), "AEOPCYXSIJHDQWIBKMHT", strict=True)),
    **dict(zip(GREEK_LOOK_ALIKES, "aikvopuxte", strict=True)),
    **dict(zip(GREEK_LOOK_ALIKES.upper(), "AIKNOPYXTE", strict=True)),
    **dict(zip("\u0392\u0396\u0397\u039c\u0131\u0261\u0251", "BZHMiga", strict=True)),
    **dict(zip("\u0142\u0141\u00f8\u00d8\u0111\u0110", "lLoOdD", strict=True)),
    **dict.fromkeys("\u2018\u2019\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"'),
    "\u3002": ".",
    "\u00df": "ss",
}
_FILLERS = "\u115f\u1160\u3164\uffa0\u034f"
_MAX_CACHED = 30_000


def is_invisible(character: str) -> bool:
    return (
        unicodedata.category(character) == "Cf"
        or character in _FILLERS
        or "\ufe00" <= character <= "\ufe0f"
        or "\U000e0000" <= character <= "\U000e01ef"
    )


class _Plain(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __missing__(self, code: int) -> str:
        if len(self) > _MAX_CACHED:
            self.clear()
        self[code] = found = _plain(chr(code))
        return found


def _plain(character: str) -> str:
    if character.isascii():
        return character
    if is_invisible(character) or "\u0300" <= character <= "\u036f":
        return ""
    parts = unicodedata.normalize("NFKD", character)
    # Only alphabetic letters are decomposed. A Hangul syllable or a kana stays whole.
    if parts != character and parts[0] < "\u0530" and len(parts) <= 4:
        return "".join(map(_plain, parts))
    if character in _LOOK_ALIKES:
        return _LOOK_ALIKES[character]
    category = unicodedata.category(character)
    return "-" if category == "Pd" else " " if category[0] in "PSZ" else character.lower()


_PLAIN = _Plain()
_NOT_ASCII = re.compile(rb"[\x80-\xff].*")
_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_WORD_BREAKS = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_SENTENCE_BREAKS = bytes(
    ord(".") if code in b".!?;" else code if code == ord("_") else _WORD_BREAKS[code]
    for code in range(256)
)


def normalize(text: bytes) -> bytes:
    """Normalise `text`, but keep the case of Latin letters, which a token's format may need."""
    return text if text.isascii() else _NOT_ASCII.sub(_normalize_line, text)


def _normalize_line(rest: re.Match[bytes]) -> bytes:
    return rest[0].decode(errors="ignore").translate(_PLAIN).encode()


def fold(text: bytes) -> bytes:
    """Return folded text, which is normalised and in lower case."""
    return normalize(text).lower()


def alphanumerics(plain: bytes) -> bytes:
    return plain.translate(None, _MARKS)


def words(plain: bytes) -> list[bytes]:
    return plain.translate(_WORD_BREAKS).split()


def words_and_stops(plain: bytes) -> list[bytes]:
    """Split into words, with a `.` for each end of a sentence. A `snake_case` name is one word."""
    return plain.translate(_SENTENCE_BREAKS).replace(b".", b" . ").split()


def shift(by: int) -> bytes:
    """Return a table for `bytes.translate` that moves each letter along the alphabet."""
    lower = string.ascii_lowercase
    moved = lower[by:] + lower[:by]
    return bytes.maketrans((lower + lower.upper()).encode(), (moved + moved.upper()).encode())
