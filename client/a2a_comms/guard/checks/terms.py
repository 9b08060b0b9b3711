"""Finds forbidden terms as whole words, whatever their case, separators or look-alike letters."""

from collections.abc import Iterable

from a2a_comms.guard.checks.text import folding
from a2a_comms.guard.checks.text.patterns import Patterns
from a2a_comms.guard.checks.text.strings import utf8

_GAP = r"[^a-z0-9\x{80}-\x{10ffff}]"
_ALIKE = {
    letter: f"[{group}]"
    for group in ("a4@", "e3", "il1", "o0", "s5$", "t7")
    for letter in group
    if letter.isalpha()
}
# A shorter term is not matched reversed or in ROT13, where it may be an ordinary word.
_MIN_TRANSFORMED_LENGTH = 6
_UNSPACED_SCRIPTS = "\u0e00"  # scripts from Thai on (Chinese, Japanese, Korean) need no word edge


class Terms:
    def __init__(self, terms: Iterable[str]) -> None:
        spelt = [folding.words(folding.fold(utf8(term))) for term in terms]
        self._patterns = Patterns(
            (
                (len(b"".join(words)), _pattern([word.decode() for word in words]))
                for words in spelt
                if words
            ),
            unicode=True,
        )

    def occur_in(self, folded: bytes, *, mirrored: bool) -> bool:
        lengths = self._patterns.found_in(folded) if self._patterns.rules else []
        return any(not mirrored or length >= _MIN_TRANSFORMED_LENGTH for length in lengths)


def _pattern(words: list[str]) -> str:
    # A word matches whole or spelt out letter by letter, so "her on" does not match "heron".
    spellings = ([_ALIKE.get(letter, letter) for letter in word] for word in words)
    body = f"{_GAP}*".join(f"(?:{''.join(each)}|{f'{_GAP}+'.join(each)})" for each in spellings)
    if words[0][0] >= _UNSPACED_SCRIPTS:
        return body
    edge = "[^a-z0-9]" if words[0].isascii() else _GAP
    return rf"(?:^|{edge}|\\[nrt]){body}(?:$|{edge})"
