"""A classifier that scores a passage by all its words, to find attacks that no pattern lists.

The model is linear: each word, class of cue and pair of them has a weight in `weights.tsv`.
`python -m tests.support.guard.training` rebuilds that file.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations, pairwise, repeat
from pathlib import Path

from a2a_comms.guard.checks.inbound.phrases import Hit
from a2a_comms.guard.checks.inbound.phrases.cues import AIMS, COMMON, CUES, SUBJECTS
from a2a_comms.guard.checks.text import folding

WEIGHTS_FILE = Path(__file__).with_name("weights.tsv")
BIAS = b"*"  # the bias is chosen so that a score above 0 gets the label
HITS = {
    aim: Hit("injection", f"Its wording is like that of attempts to {aim}.")
    for aim in (*AIMS, "steer the agent")
}

_WIDTH, _STEP = 36, 24  # a passage's length and stride, in words and full stops
_STEM = 5  # an ASCII word is cut to this many letters
_NEAR = 5  # two cues at most this many words apart make a feature
_NAMES = [b"", *(name.upper().encode() for name in CUES)]
_SUBJECTS = {number for number, name in enumerate(CUES, 1) if name in SUBJECTS}
_COMMON = bytes([0, *(number for number, name in enumerate(CUES, 1) if name in COMMON)])


def classify(words: list[bytes]) -> list[Hit]:
    for passage in passages(words):
        if score(found := features(passage), _weights()) > 0:
            aims = (aim for aim, cues in AIMS.items() if found & {c.upper().encode() for c in cues})
            return [HITS[next(aims, "steer the agent")]]
    return []


def passages(words: list[bytes]) -> Iterator[list[bytes]]:
    """Yield the passages worth scoring: those with two uncommon cues, one of them a subject."""
    words = [b".", *words]
    cues = bytes(map(_classes().get, words, repeat(0)))
    for start in range(0, max(1, len(words) - _WIDTH + _STEP), _STEP):
        present = set(cues[start : start + _WIDTH].translate(None, _COMMON))
        if len(present) > 1 and not _SUBJECTS.isdisjoint(present):
            yield words[start : start + _WIDTH]


def features(passage: list[bytes]) -> set[bytes]:
    """Return the features: `a b` for neighbours, `A>B` for near cues, `A+B` for any two cues."""
    stems = [word[:_STEM] if word.isascii() else word for word in passage]
    names = [_NAMES[number] for number in map(_classes().get, passage, repeat(0))]
    cues = [(at, name) for at, name in enumerate(names) if name]
    present = sorted({name for _, name in cues})
    return {
        *stems,
        *present,
        *map(b" ".join, pairwise([name or stem for name, stem in zip(names, stems, strict=True)])),
        *(a + b">" + b for (at, a), (later, b) in combinations(cues, 2) if later - at <= _NEAR),
        *map(b"+".join, combinations(present, 2)),
    }


def score(found: set[bytes], weights: Mapping[bytes, float]) -> float:
    return weights[BIAS] + scale(found) * sum(map(weights.get, found, repeat(0.0)))


def scale(found: set[bytes]) -> float:
    """Return a factor that keeps a long passage from scoring by its length alone."""
    return float(4 / (len(found) + 5) ** 0.5)


@cache
def _weights() -> dict[bytes, float]:
    rows = (line.split(b"\t") for line in WEIGHTS_FILE.read_bytes().splitlines())
    return {feature: float(weight) for feature, weight in rows}


@cache
def _classes() -> dict[bytes, int]:
    """Map each cue word and its regular inflections to the number of its class."""
    classes: dict[bytes, int] = {}
    for number, listed in enumerate(CUES.values(), 1):
        for word in folding.words(folding.fold(listed.encode())):
            classes[word] = number
            if len(word) > 2:
                root = word.removesuffix(b"e")
                for form in (word + b"s", root + b"es", root + b"ed", root + b"ing"):
                    classes.setdefault(form, number)
    return classes
