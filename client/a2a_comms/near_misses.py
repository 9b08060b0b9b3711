"""Noticing a name that was meant to be a known one. Ignored, it would leave a default in force."""

import os
import re
from collections.abc import Collection, Iterable
from itertools import islice

MOST_COMPARED = 100  # unknown names of one input, since each comparison takes time
LONGEST_NAME = 64
# How alike two names must be, from 0 to 1. Variables are long, and share many of their words.
FIELD_LIKENESS, VARIABLE_LIKENESS, FOREIGN_VARIABLE_LIKENESS = 0.72, 0.8, 0.9

# The start of our variables' names, and the ways to mistype it.
_PREFIX = re.compile(r"a2a[_-]?|[a2]{2,4}_", re.IGNORECASE)


def among(given: Collection[str], known: Collection[str]) -> tuple[str, str] | None:
    """The first given name that is a near miss, and the known name that it resembles."""
    unknown = (name for name in given if name not in known and len(name) <= LONGEST_NAME)
    for name in islice(unknown, MOST_COMPARED):
        if meant := _resembled(name, known, given, FIELD_LIKENESS):
            return name, meant
    return None


def in_environment(known: Collection[str]) -> str | None:
    """A sentence about the first variable that is a near miss of one of these."""
    given = [name for name, value in os.environ.items() if value.strip()]
    for name in (each for each in given if each not in known):
        if _PREFIX.match(name):
            meant = _resembled(name, known, given, VARIABLE_LIKENESS)
        else:
            # It is probably another program's, so it must be closer, and to a name like its own.
            unprefixed = [each for each in known if not _PREFIX.match(each)]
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
    from difflib import get_close_matches  # not at the top, so that a command starts sooner

    # Beside `content`, a field `context` is no slip of the pen.
    closest = get_close_matches(letters, by_letters, n=1, cutoff=likeness)
    return next((by_letters[each] for each in closest if by_letters[each] not in given), None)


def _letters(name: str) -> str:
    prefix = _PREFIX.match(name)
    return re.sub(r"[\W_]", "", name[prefix.end() if prefix else 0 :]).lower()
