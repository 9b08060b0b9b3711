"""Folding text into words that match whatever their case, accents and punctuation.

PostgreSQL would do this by the database's locale, which for the embedded one knows only ASCII.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate, islice

_MAX_CACHED = 20_000
# Unicode gives these letters no decomposition, though people type them without their stroke.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
_IGNORED = re.compile("[\u034f\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # selectors
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao, Burmese, Khmer
_HANGUL_SYLLABLE = re.compile("[\uac00-\ud7a3]")
_HANGUL_INITIAL = re.compile("[\u1100-\u115f]")


class _Table(dict[int, str]):
    """A table for `str.translate` that works each character out when it first meets it."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        folded = "".join(map(_fold_part, parts)) + " " * bool(_HANGUL_SYLLABLE.match(character))
        if len(self) < _MAX_CACHED:
            self[code] = folded
        return folded


_TABLE = _Table()


def words(text: str) -> list[str]:
    """Return the folded words. An emoji is a word, as is each sign of a script without spaces."""
    return text.translate(_TABLE).split()


def phrase(text: str) -> str:
    return " ".join(words(text))


def spans(text: str, start: int = 0, stop: int | None = None) -> list[tuple[int, int]]:
    """Return where each of `words(text)[start:stop]` begins and ends in the text."""
    found = islice(re.finditer("[^ ]+", text.translate(_TABLE)), start, stop)
    if text.isascii():
        return [word.span() for word in found]
    ends = list(accumulate(map(len, map(_TABLE.__getitem__, map(ord, text)))))
    # A word takes along the accents that follow its last letter, which fold to nothing.
    return [
        (bisect_right(ends, word.start()), bisect_right(ends, ends[bisect_left(ends, word.end())]))
        for word in found
    ]


def _fold_part(part: str) -> str:
    category = unicodedata.category(part)
    if unicodedata.combining(part) or category in ("Cf", "Me") or _IGNORED.match(part):
        return ""
    if category[0] not in "LMN" and category != "So":
        return " "
    if _HANGUL_INITIAL.match(part):
        return f" {part}"
    if category == "So" or unicodedata.east_asian_width(part) == "W" or _UNSPACED.match(part):
        return f" {part} "
    return _PLAIN.get(part, part)
