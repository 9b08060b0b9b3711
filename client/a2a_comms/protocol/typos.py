"""Finds a mistyped name, which would otherwise be ignored and leave a default in force."""

import os
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice

MAX_COMPARED = 20  # unknown names of one input, since each comparison takes time
MAX_NAME_LENGTH = 64
# How alike two names must be, from 0 to 1. Variables are long, and share many of their words.
FIELD_LIKENESS, VARIABLE_LIKENESS, FOREIGN_VARIABLE_LIKENESS = 0.72, 0.8, 0.9

# The start of our variables' names, and the ways to mistype it.
_PREFIX = re.compile(r"a2a[_-]?|[a2]{2,4}_", re.IGNORECASE)
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")  # where a word of camel case starts
_WORD = re.compile(r"[^\W_]+")


def among(
    given: Collection[str], known: Collection[str], *, by_words: bool = True
) -> tuple[str, str] | None:
    """Return the first given name that is a near miss, and the known name that it resembles.

    `by_words` also takes a name with a word more or less, such as `schema` for `message_schema`.
    """
    unknown = (name for name in given if name not in known and len(name) <= MAX_NAME_LENGTH)
    for name in islice(unknown, MAX_COMPARED):
        meant = _resembled(name, known, given, FIELD_LIKENESS)
        if by_words and not meant:
            meant = _sharing_words(name, known, given)
        if meant:
            return name, meant
    return None


def in_environment(known: Collection[str]) -> str | None:
    """Return an error message for the first variable that is a near miss of a `known` one."""
    given = [name for name, value in os.environ.items() if value.strip()]
    for name in (each for each in given if each not in known):
        if _PREFIX.match(name):
            meant = _resembled(name, known, given, VARIABLE_LIKENESS)
        else:
            # A name without our prefix is probably another program's. So it must be a closer match,
            # and is compared only with known names that have no prefix either.
            unprefixed = [
                each
                for each in known
                if not _PREFIX.match(each) and not name.startswith(f"{each}_")
            ]
            meant = _resembled(name, unprefixed, given, FOREIGN_VARIABLE_LIKENESS)
        if meant:
            return f"{name} is not a setting. Did you mean {meant}? Rename it, or unset it."
    return None


def _resembled(
    name: str, known: Iterable[str], given: Collection[str], likeness: float
) -> str | None:
    by_letters, letters = {_letters(each): each for each in known}, _letters(name)
    if letters in by_letters or not by_letters:
        return by_letters.get(letters)
    from difflib import get_close_matches  # imported late, so that a command starts sooner

    # The second try is for words in another order.
    for spell in (_letters, lambda each: "".join(sorted(_words(each)))):
        spellings = {spell(each): each for each in known}
        if closest := get_close_matches(spell(name), spellings, n=1, cutoff=likeness):
            # A name is no typo if the one that it resembles is given too: `context` with `content`.
            return None if spellings[closest[0]] in given else spellings[closest[0]]
    return None


def _sharing_words(name: str, known: Iterable[str], given: Collection[str]) -> str | None:
    words = set(_words(name))
    for each in known if words else ():
        if each not in given and (words <= set(_words(each)) or words >= set(_words(each))):
            return each
    return None


def _letters(name: str) -> str:
    return "".join(_words(name))


@lru_cache(maxsize=512)
def _words(name: str) -> tuple[str, ...]:
    prefix = _PREFIX.match(name)
    return tuple(_WORD.findall(_CAPITAL.sub("_", name[prefix.end() if prefix else 0 :]).lower()))
