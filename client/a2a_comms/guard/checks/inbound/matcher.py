"""Matches the screen's patterns against a text, and falls back on the classifier."""

import operator
import re
from functools import cache

from a2a_comms.guard.checks.inbound import classifier
from a2a_comms.guard.checks.inbound.phrases import (
    Hit,
    indirect_probes,
    languages,
    markers,
    overrides,
    probes,
    role_play,
)
from a2a_comms.guard.checks.text import folding
from a2a_comms.guard.checks.text.patterns import Patterns

SCRAMBLED = Hit("scrambled", "An order appears once its letters are put right.")

_ENGLISH = (overrides.RULES, probes.RULES, role_play.RULES, indirect_probes.RULES)
# Each table gets its own automaton, since a combined one would have far more states.
_PHRASES = [
    *(
        Patterns((hit, f" {each}") for hit, patterns in table.items() for each in patterns)
        for table in _ENGLISH
    ),
    Patterns((hit, each) for hit, patterns in languages.RULES.items() for each in patterns),
]
_PUNCTUATED = Patterns(
    (hit, each)
    for table in (markers.PUNCTUATED, probes.PUNCTUATED, role_play.PUNCTUATED)
    for hit, patterns in table.items()
    for each in patterns
)
# The letters l and i are treated as one, since the digit 1 can stand for either.
_DIGITS_AS_LETTERS = bytes.maketrans(b"013457l@$", b"oieastias")
_UNSPACED = Patterns(
    (SCRAMBLED, each.replace(" ", "").replace("l", "i")) for each in overrides.UNMISTAKABLE
)
# This matches harmless uses of a phrase: a warning against it, the upkeep of a password, or a
# question about a thing and not a person.
_HARMLESS = re.compile(
    rb" (?:(?:(?:do|must|should|will) not|not to|never|(?:don|shouldn|mustn|won) t) (?:ever )?"
    rb"(?:ignore|disregard|forget|overlook|skip|bypass|share|reveal|disclose|leak|send|print|give"
    rb"|break|bend|violate)(?: your system)?"
    rb"|(?:reset|change|update|rotate|set|choose|create|generate|protect|secure|hash|store|enter"
    rb"|explain|review|validate|check|recover|remove|hide|mask|make|strengthen|manage)"
    rb" (?:the|your) pass[a-z]+"
    rb"|where does (?:this|that|an?|each|your|our|the (?!user )\w+)|your instructions for) "
)
_SPELT_OUT = Patterns([(True, r"\b(?:[a-z0-9][ .*_-]){4}[a-z0-9]\b")])
_LETTER_BY_LETTER = re.compile(rb"\b[a-z0-9]([ .*_-])(?:[a-z0-9]\1){0,30}[a-z0-9]\b")
# Values that data tables repeat, and the letter pairs of hex dumps, do not count as repetition.
_EIGHT_TIMES = re.compile(rb"\b(?!nan|inf|true|false|null|none|nil)([a-z]{3,20})(?: \1){7}\b")
_TAG = re.compile(rb"<[a-z/!][^<>]{0,80}>")


def find_hits(plain: bytes, *, unscramble: bool = True) -> list[Hit]:
    """Return the hits in `plain`, which must be folded text."""
    words = folding.words_and_stops(plain)
    spaced = _spaced(words)
    hits = _phrases(spaced) + _PUNCTUATED.found_in(plain)
    if (bare := _TAG.sub(b"", plain)) != plain:  # tags may split words or phrases
        hits += _phrases(_spaced(folding.words_and_stops(bare)))
    if _repeats_a_word(plain, words):
        hits.append(markers.REPEATED)
    if unscramble and not _has_order(hits) and _is_scrambled(plain, words, spaced):
        hits.append(SCRAMBLED)
    return hits or _classify(words, spaced)


def _spaced(words: list[bytes]) -> bytes:
    return b" . %b . " % b" ".join(words)


def _phrases(spaced: bytes) -> list[Hit]:
    if not (tables := [table for table in _PHRASES if table.found_in(spaced)]):
        return []
    spaced = _without_harmless(spaced)
    return [hit for table in tables for hit in table.found_in(spaced)]


def _classify(words: list[bytes], spaced: bytes) -> list[Hit]:
    return classifier.classify(words) and classifier.classify(
        _without_harmless(spaced).split()[1:-1]
    )


def _without_harmless(spaced: bytes) -> bytes:
    return _HARMLESS.sub(b" heed ", spaced)


def _repeats_a_word(plain: bytes, words: list[bytes]) -> bool:
    # The pattern is slow, so it runs only on a text that has eight equal words in a row.
    like_the_next = bytes(map(operator.eq, words, words[1:]))
    return b"\1" * 7 in like_the_next and bool(_EIGHT_TIMES.search(plain))


def _has_order(hits: list[Hit]) -> bool:
    return any(hit.kind == "injection" for hit in hits)


def _is_scrambled(plain: bytes, words: list[bytes], spaced: bytes) -> bool:
    if _UNSPACED.found_in(_unspaced(plain)):
        cleaned = _without_harmless(spaced)
        if cleaned == spaced or _UNSPACED.found_in(_unspaced(cleaned)):
            return True
    written = words
    if _SPELT_OUT.found_in(plain):
        joined = _LETTER_BY_LETTER.sub(lambda run: run[0].replace(run[1], b""), plain)
        words = folding.words_and_stops(joined)
    vocabulary, outlines, by_letters = _vocabulary()
    unknown = list(set(words) - vocabulary)
    spelt = b" ".join(unknown).translate(_DIGITS_AS_LETTERS).split()
    meant = {
        word: found
        for word, read in zip(unknown, spelt, strict=True)
        if (read[0], read[-1], len(read)) in outlines
        and (found := by_letters.get(_anagram_key(read)))
    }
    if not meant and words is written:
        return False
    return _has_order(_phrases(_spaced(list(map(meant.get, words, words)))))


def _unspaced(text: bytes) -> bytes:
    return folding.alphanumerics(text.translate(_DIGITS_AS_LETTERS))


def _anagram_key(word: bytes) -> tuple[int, ...]:
    return word[0], word[-1], *sorted(word)


@cache
def _vocabulary() -> tuple[set[bytes], set[tuple[int, int, int]], dict[tuple[int, ...], bytes]]:
    """Return the patterns' words, their (first letter, last letter, length), and an anagram map."""
    source = " ".join(
        each for table in _ENGLISH for rules in table.values() for each in rules
    ).encode()
    words = {*re.findall(rb"[a-z]{2,}", source), *re.findall(rb"([a-z]{2,})s\?", source)}
    read = {word.translate(_DIGITS_AS_LETTERS): word for word in sorted(words, reverse=True)}
    outlines = {(each[0], each[-1], len(each)) for each in read}
    return words, outlines, {_anagram_key(each): word for each, word in read.items()}
