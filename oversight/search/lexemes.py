"""How words become the `tsvector` of a message and the `tsquery` of a search.

Beside its words, a vector has labels, which start with a sign that no word has. With them the
index itself narrows a search to a party, to a contract, and to a stretch of time.
"""

import hashlib
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from core import db, folding

Lexemes = Mapping[str, str]  # This maps each word to its lexeme.

MAX_QUERY_WORDS = 200
MIN_PREFIX_LENGTH = 3

# A `tsvector` keeps no position past the first limit, and no more of one lexeme than the second.
_LAST_POSITION, _MOST_POSITIONS = 16_383, 255
_WITHOUT_POSITIONS = "-positions"
_LONGEST_WORD, _LONGEST_CODE = 32, 8
_CODE_START = 4
_DIGIT = re.compile(r"\d")
_QUOTES = '"\u201c\u201d\u201e\xab\xbb'  # Phones type the curly ones.
_TERM = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|([^\s{_QUOTES}]+)")


class Term(NamedTuple):
    """Words that must follow each other. If `is_prefix`, the last one may go on."""

    words: tuple[str, ...]
    is_prefix: bool = False


def terms(query: str) -> list[Term]:
    """Read what a person typed: words, "phrases in quotes", and starts of words such as ledg*."""
    found, room = [], MAX_QUERY_WORDS
    for quoted, bare in _TERM.findall(query):
        if words := tuple(folding.words(quoted or bare)[:room]):
            is_prefix = bare.endswith("*") and len(words[-1]) >= MIN_PREFIX_LENGTH
            found.append(Term(words, is_prefix))
            room -= len(words)
    return list(dict.fromkeys(found))


def as_prefixes(query: str) -> str:
    """Return the search that also finds longer words, or nothing if it would be the same."""
    wider = " ".join(each + "*" * each[-1].isalnum() for each in query.split())
    return wider if terms(wider) != terms(query) else ""


def of_words(words: Iterable[str]) -> Lexemes:
    """Return each word's lexeme, which for an English word is its stem."""
    found = {word: _digest(word) if _may_be_secret(word) else word for word in set(words)}
    if english := [each for each in found.values() if each.isascii() and each.isalpha()]:
        found.update(zip(english, db.call("stems", " ".join(english)).split(), strict=True))
    return found


def vector(words: Sequence[str], known: Lexemes, labels: Iterable[str]) -> str:
    places = defaultdict(list)
    for place, word in enumerate(words, 1):
        for lexeme in {known[word], _start_of(word, known)}:
            places[lexeme].append(str(place))
    if len(words) > _LAST_POSITION or any(len(each) > _MOST_POSITIONS for each in places.values()):
        return " ".join(map(_quoted, [*places, *labels, _WITHOUT_POSITIONS]))
    placed = (f"{_quoted(lexeme)}:{','.join(each)}" for lexeme, each in places.items())
    return " ".join([*placed, *map(_quoted, labels)])


def query(wanted: Sequence[Term], known: Lexemes, labels: Iterable[Iterable[str]]) -> str:
    """Return the query for all the terms, and for one label out of each group."""
    groups = (" | ".join(map(_quoted, group)) for group in labels)
    return " & ".join(f"({each})" for each in [*(_term(term, known) for term in wanted), *groups])


def party_label(agent_id: UUID) -> str:
    """Two ids may share a label. That costs only time, since each result is checked by its ids."""
    return f"@{agent_id.hex[:8]}"


def contract_label(contract_id: UUID) -> str:
    return f"/{contract_id.hex[:8]}"


def _term(term: Term, known: Lexemes) -> str:
    operands = [_quoted(known[word]) for word in term.words]
    if term.is_prefix:
        start = term.words[-1]
        operands[-1] = f"({_quoted(start)}:* | {_quoted(_code_start(start))}:*)"
    if len(operands) == 1:
        return operands[0]
    # In a text that is too long for positions, the excerpt finds out whether the phrase is there.
    return f"{' <-> '.join(operands)} | {' & '.join([*operands, _quoted(_WITHOUT_POSITIONS)])}"


def _start_of(word: str, known: Lexemes) -> str:
    """Return the lexeme by which a prefix finds the word, as neither a stem nor a digest would."""
    return _code_start(word) if known[word].startswith("#") else word


def _code_start(word: str) -> str:
    return f"~{word[:_CODE_START]}"


def _may_be_secret(word: str) -> bool:
    """Whether a word looks like a key. A GIN index keeps its lexemes, even after a redaction."""
    return len(word) > (_LONGEST_CODE if _DIGIT.search(word) else _LONGEST_WORD)


def _digest(word: str) -> str:
    return "#" + b64encode(hashlib.blake2s(word.encode(), digest_size=6).digest()).decode()


def _quoted(lexeme: str) -> str:
    return f"'{lexeme}'"  # Folding leaves no quote and no backslash in a word.
