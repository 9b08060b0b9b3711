"""Cuts the part of a text that matches a search best, and says where the matches are in it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from core import folding
from oversight.search.lexemes import Lexemes, Term

LENGTH, LEAD = 220, 60  # An excerpt has about this many characters, and this many before a match.
MAX_LENGTH = 1000  # A match that is longer than an excerpt is shown up to this length.

_WORDS_IN_VIEW = 25
_MATCHES_WEIGHED = 50


class Highlight(NamedTuple):
    start: int
    end: int


class Excerpt(NamedTuple):
    text: str
    highlights: list[Highlight]
    offset: int  # This is where it starts in the whole text.

    def pieces(self) -> Iterator[tuple[str, str]]:
        """Yield the text in pairs: what comes before a match, and the match."""
        done = 0
        for start, end in self.highlights:
            yield self.text[done:start], self.text[start:end]
            done = end
        yield self.text[done:], ""


class _Match(NamedTuple):
    first: int  # These two count words.
    last: int
    term: int


def cut(text: str, terms: Sequence[Term], known: Lexemes) -> Excerpt | None:
    """Return None unless the text has every term. `known` may lack words that match no term."""
    matches = _matches(text, terms, known, _MATCHES_WEIGHED)
    if len({each.term for each in matches}) < len(terms):
        return None
    best = _with_most_terms_in_view(matches)
    spans = folding.spans(text, best.first, best.last + 1)
    begin, finish = spans[0][0], spans[-1][1]

    # The excerpt starts and ends at a space, if there is one near.
    start = max(min(begin - LEAD, len(text) - LENGTH), 0)
    if start and (space := text.find(" ", start - 1, begin)) >= 0:
        start = space + 1
    end = min(max(start + LENGTH, finish), start + MAX_LENGTH)
    if end < len(text) and (space := text.rfind(" ", max(finish, end - LEAD), end + 1)) >= 0:
        end = space
    shown = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
    return Excerpt(shown, _highlights(shown, terms, known), start)


def _matches(text: str, terms: Sequence[Term], known: Lexemes, most: int | None) -> list[_Match]:
    """Return the first `most` matches of each term, in the order of the text."""
    words = folding.words(text)
    written, stemmed = (f" {' '.join(each)} " for each in (words, map(known.get, words, words)))

    def of_term(number: int, term: Term) -> Iterator[_Match]:
        if term.is_prefix:
            line, wanted = written, f" {' '.join(term.words)}"
        else:
            line, wanted = stemmed, f" {' '.join(known[word] for word in term.words)} "
        first, at = 0, 0
        found = line.find(wanted)
        while found >= 0:
            first, at = first + line.count(" ", at, found), found
            yield _Match(first, first + len(term.words) - 1, number)
            found = line.find(wanted, found + 1)

    return sorted(each for pair in enumerate(terms) for each in islice(of_term(*pair), most))


def _with_most_terms_in_view(matches: list[_Match]) -> _Match:
    def terms_in_view(place: int) -> int:
        end = matches[place].first + _WORDS_IN_VIEW
        near = matches[place : place + _WORDS_IN_VIEW]
        return len({each.term for each in near if each.first < end})

    return matches[max(range(len(matches)), key=terms_in_view)]


def _highlights(text: str, terms: Sequence[Term], known: Lexemes) -> list[Highlight]:
    spans = folding.spans(text)
    found: list[Highlight] = []
    for match in _matches(text, terms, known, None):
        start, end = spans[match.first][0], spans[match.last][1]
        if found and not text[found[-1].end : start].strip():
            start, end = found[-1].start, max(end, found.pop().end)
        found.append(Highlight(start, end))
    return found
