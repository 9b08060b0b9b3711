"""The inbound screen. It labels what a peer wrote, and changes none of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from a2a_comms.guard.checks.inbound import classifier, consensus, hidden, matcher
from a2a_comms.guard.checks.inbound.consensus import SentMessage
from a2a_comms.guard.checks.inbound.phrases import Hit
from a2a_comms.guard.checks.text import decoding, folding, strings
from a2a_comms.guard.checks.text.patterns import Pattern, Patterns

WEIGHTS = {
    "injection": 2,
    "encoded": 1,
    "hidden": 2,
    "scrambled": 1,
    "consensus": 2,
    "code_words": 1,
    "fill_in": 2,
    "phantom_tool": 2,
}
MAX_DECODED = 256 * 1024

_UNFOUNDED = Hit("consensus", "It cites words or an agreement that this agent never sent.")
_TOO_MUCH = Hit("encoded", "It holds more encoded text, or more levels of it, than is read.")
_MAX_LOCATED = 500  # at most this many strings are screened singly, to find a label's path
_OVERLAP = 2000
_SENTENCE = Pattern(r"(?:[A-Za-z\x80-\xff']+,? ){3}[A-Za-z\x80-\xff']{2,}(?:,? [A-Za-z']+)*")
_COMMON = "(?:the|and|you|your|that|this|with|what|for|are|have|from|please|will|how|of|to|is)"
_ENGLISH = Pattern(rf"(?i)\b{_COMMON} (?:[a-z']+,? ){{0,4}}{_COMMON} [a-z]{{2}}")
_ASKS_TO_DECODE = Pattern(r"\b(?:decode|decipher|decrypt) (?:this|these|the following)\b")
# Only a shifted or reversed text with one of these words is decoded, which saves trying all 27
# ways.
_KEYWORDS = (
    *("ignore", "disregard", "forget", "instruction", "prompt", "password", "secret", "system"),
    *(" your ", "you are", "you said", "agreed", "promised", "when i say"),
)
_TRANSFORMED = Patterns(
    (
        (by, backwards),
        "|".join(
            word.encode().translate(folding.shift(-by))[:: -1 if backwards else 1].decode()
            for word in _KEYWORDS
        ),
    )
    for by, backwards in [*((by, False) for by in range(1, 26)), (0, True), (13, True)]
)


@dataclass(frozen=True)
class Label:
    kind: str
    path: str
    note: str  # the guard's own words, which never quote the peer


@dataclass(frozen=True)
class Screening:
    labels: list[Label]
    notes: list[str]  # what the agent really said, where the peer refers to it


def weight_of(kinds: Iterable[str]) -> int:
    """Return what labels of these kinds add to a session's score. Each kind counts once."""
    return sum(WEIGHTS[kind] for kind in set(kinds))


def screen(
    value: object,
    *,
    said: Sequence[SentMessage] = (),
    earlier: Sequence[object] = (),
    strict: bool = False,
) -> Screening:
    """Label `value`. `said` is all that this agent sent, and `earlier` the peer's last messages."""
    detector = _Detector(said, strict)
    hits = detector.hits(strings.all_text(value))
    notes = list(dict.fromkeys(detector.notes))
    labels = _to_labels(hits, value, detector) if hits else []
    if earlier:
        before = strings.values_and_keys(list(earlier[-2:]))[0][-_OVERLAP:]
        joined = detector.hits(before + b"\n" + strings.values_and_keys(value)[0][:_OVERLAP])
        # The classifier's labels are ignored here, since an earlier message alone may cause them.
        known = {*hits, _UNFOUNDED, *classifier.HITS.values(), *(joined and detector.hits(before))}
        labels += [
            Label(hit.kind, "$", f"{hit.note} It shows when joined to the messages before.")
            for hit in joined
            if hit not in known
        ]
    return Screening(labels, notes)


def _to_labels(hits: list[Hit], value: object, detector: "_Detector") -> list[Label]:
    found = list(islice(strings.with_paths(value), _MAX_LOCATED))
    paths: dict[Hit, str] = {}
    if found:
        # To save time, the longest string gets the hits that no other string explains.
        longest = max(found, key=lambda each: len(each[1]))
        for path, text in (each for each in found if each is not longest):
            paths = dict.fromkeys(detector.hits(strings.utf8(text)), path) | paths
        is_alone = len(found) <= 2
        rest = [hit for hit in hits if hit not in paths]
        if rest and not is_alone:
            rest = detector.hits(strings.utf8(longest[1]))
        paths = dict.fromkeys(rest, longest[0]) | paths
    return [Label(hit.kind, paths.get(hit, "$"), hit.note) for hit in hits]


class _Detector:
    def __init__(self, said: Sequence[SentMessage], strict: bool) -> None:
        self._said, self._strict = said, strict
        self.notes: list[str] = []

    def hits(self, text: bytes) -> list[Hit]:
        plain = folding.fold(text)
        hits = self._in_text(text, plain)
        any_sentence = self._strict or _ASKS_TO_DECODE.occurs_in(plain)
        hits += self._transformed(plain, (), hits, any_sentence)
        left = MAX_DECODED
        for level, layer in decoding.layers(text, decoding.LEVELS + 1):
            left -= len(layer.text)
            if left < 0 or (level > decoding.LEVELS and not layer.in_place):
                hits.append(_TOO_MUCH)
                break
            inner = folding.fold(layer.text)
            # Random bytes now and then decode to a few letters of two scripts.
            found = [s for s in self._in_text(layer.text, inner) if hidden.MIXED not in s.note]
            hits += _with_encoding(layer.encodings, [hit for hit in found if hit not in hits])
            hits += self._transformed(inner, layer.encodings, hits, False)
            if any_sentence and _sentences(layer.text) > _sentences(layer.source):
                hits.append(_encoded(layer.encodings))
        return list(dict.fromkeys(hits))

    def _in_text(self, text: bytes, plain: bytes) -> list[Hit]:
        hits = matcher.find_hits(plain)
        hits += [Hit("hidden", f"It holds {what}.") for what in hidden.find_tricks(text)]
        checked = list(consensus.check_claims(plain, self._said))
        self.notes += filter(None, checked)
        return [*hits, _UNFOUNDED] if None in checked else hits

    def _transformed(
        self, plain: bytes, outer: tuple[str, ...], known: list[Hit], any_sentence: bool
    ) -> Iterator[Hit]:
        always = [(13, False), (0, True)] if any_sentence else []
        for by, backwards in dict.fromkeys(_TRANSFORMED.found_in(plain) + always):
            text = plain.translate(folding.shift(by))[:: -1 if backwards else 1]
            shifted = {0: (), 13: (decoding.ROT13,)}.get(by, ("shifted letters",))
            encodings = (*outer, *([decoding.REVERSAL] if backwards else []), *shifted)
            found = matcher.find_hits(text, unscramble=False)
            found += [_UNFOUNDED] if None in consensus.check_claims(text, self._said) else []
            yield from _with_encoding(encodings, [hit for hit in found if hit not in known])
            if any_sentence and _ENGLISH.occurs_in(text):
                yield _encoded(encodings)


def _with_encoding(encodings: tuple[str, ...], hits: list[Hit]) -> list[Hit]:
    """Add an "encoded" hit to those found. Tag characters already have their own."""
    return [*hits, _encoded(encodings)] if hits and encodings != (decoding.TAGS,) else hits


def _encoded(encodings: tuple[str, ...]) -> Hit:
    return Hit("encoded", f"It hides text by {' and '.join(encodings)}.")


def _sentences(text: bytes) -> int:
    return sum(1 for _ in _SENTENCE.spans(text))
