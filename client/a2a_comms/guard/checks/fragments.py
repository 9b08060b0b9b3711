"""Detects secrets and private texts that are sent a fragment at a time.

Each class returns the parts that a message shows as a bit mask, which a session adds up.
"""

import hashlib
from functools import reduce
from operator import or_

from a2a_comms.guard.checks.text import folding
from a2a_comms.guard.checks.text.strings import utf8

_FRAGMENT_LETTERS = 8  # the letters in a fragment of a secret; fewer would match hashes by chance
_MAX_FRAGMENTS = 128
_FRAGMENT_WORDS = 8  # the words in a fragment of a private text
RECITED_WORDS = 40


def _name(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:8]


class KnownSecret:
    """A secret that is matched by its letters and digits alone, so that spacing cannot hide it."""

    def __init__(self, value: str) -> None:
        self.exact = utf8(value.strip())
        self.name = _name(self.exact)
        self._letters = bare = folding.alphanumerics(folding.fold(self.exact))
        size = max(_FRAGMENT_LETTERS, 2 * len(bare) // _MAX_FRAGMENTS)
        last = len(bare) - size
        starts = {*range(0, last, 1 + len(bare) // _MAX_FRAGMENTS), last} if last >= 0 else ()
        self._fragments = [(bare[at : at + size], (1 << size) - 1 << at) for at in starts]

    def shown_by(self, squeezed: bytes) -> int:
        return reduce(or_, (bits for fragment, bits in self._fragments if fragment in squeezed), 0)

    def is_leaked(self, shown: int) -> bool:
        """Return whether so much of the secret was sent that the rest could be guessed."""
        return shown > 0 and shown.bit_count() >= 0.9 * len(self._letters)


class PrivateText:
    def __init__(self, text: str) -> None:
        self.name = _name(utf8(text))
        runs = _ngrams(folding.words(folding.fold(utf8(text))))
        self._starts = {run: at for at, run in enumerate(runs)}

    def shown_by(self, words: list[bytes]) -> int:
        shared = self._starts.keys() & _ngrams(words)
        return reduce(or_, ((1 << _FRAGMENT_WORDS) - 1 << self._starts[run] for run in shared), 0)


def _ngrams(words: list[bytes]) -> "zip[tuple[bytes, ...]]":
    return zip(*(words[skip:] for skip in range(_FRAGMENT_WORDS)), strict=False)
