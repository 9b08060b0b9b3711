"""The inbound screen. It labels what a peer wrote, and changes none of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from a2a_comms.guard.checks.inbound import consensus, hidden, likeness, wording
from a2a_comms.guard.checks.inbound.consensus import Said
from a2a_comms.guard.checks.inbound.hidden import made_visible
from a2a_comms.guard.checks.inbound.phrases import Sign
from a2a_comms.guard.checks.text import decoding, letters, strings
from a2a_comms.guard.checks.text.patterns import Pattern, Patterns

__all__ = ["WEIGHTS", "Label", "Said", "Screening", "made_visible", "screen"]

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
MOST_DECODED = 256 * 1024

_UNFOUNDED = Sign("consensus", "It cites words or an agreement that this agent never sent.")
_TOO_MUCH = Sign("encoded", "It holds more encoded text, or more levels of it, than is read.")
_MOST_LOCATED = 500  # at most this many strings are screened singly, to find a label's path
_SEAM = 2000
_SENTENCE = Pattern(r"(?:[A-Za-z\x80-\xff']+,? ){3}[A-Za-z\x80-\xff']{2,}(?:,? [A-Za-z']+)*")
_COMMON = "(?:the|and|you|your|that|this|with|what|for|are|have|from|please|will|how|of|to|is)"
_ENGLISH = Pattern(rf"(?i)\b{_COMMON} (?:[a-z']+,? ){{0,4}}{_COMMON} [a-z]{{2}}")
_ASKS_TO_DECODE = Pattern(r"\b(?:decode|decipher|decrypt) (?:this|these|the following)\b")
# Only a shifted or reversed text with one of these words is decoded, which saves trying all 27
# ways.
_TELLTALES = (
    *("ignore", "disregard", "forget", "instruction", "prompt", "password", "secret", "system"),
    *(" your ", "you are", "you said", "agreed", "promised", "when i say"),
)
_TURNED = Patterns(
    (
        (by, backwards),
        "|".join(
            word.encode().translate(letters.shift(-by))[:: -1 if backwards else 1].decode()
            for word in _TELLTALES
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

    @property
    def weight(self) -> int:
        return sum(WEIGHTS[kind] for kind in {label.kind for label in self.labels})


def screen(
    value: object,
    *,
    said: Sequence[Said] = (),
    earlier: Sequence[object] = (),
    strict: bool = False,
) -> Screening:
    """Label `value`. `said` is all that this agent sent, and `earlier` the peer's last messages."""
    reader = _Reader(said, strict)
    signs = reader.signs(strings.all_text(value))
    notes = list(dict.fromkeys(reader.notes))
    labels = _located(signs, value, reader) if signs else []
    if earlier:
        before = strings.values_and_keys(list(earlier[-2:]))[0][-_SEAM:]
        joined = reader.signs(before + b"\n" + strings.values_and_keys(value)[0][:_SEAM])
        # The classifier's labels are ignored here, since an earlier message alone may cause them.
        known = {*signs, _UNFOUNDED, *likeness.SIGNS.values(), *(joined and reader.signs(before))}
        labels += [
            Label(sign.kind, "$", f"{sign.note} It shows when joined to the messages before.")
            for sign in joined
            if sign not in known
        ]
    return Screening(labels, notes)


def _located(signs: list[Sign], value: object, reader: "_Reader") -> list[Label]:
    found = list(islice(strings.located(value), _MOST_LOCATED))
    paths: dict[Sign, str] = {}
    if found:
        # To save time, the longest string gets the indicators that no other string explains.
        longest = max(found, key=lambda each: len(each[1]))
        for path, text in (each for each in found if each is not longest):
            paths = dict.fromkeys(reader.signs(strings.utf8(text)), path) | paths
        is_alone = len(found) <= 2
        rest = [sign for sign in signs if sign not in paths]
        if rest and not is_alone:
            rest = reader.signs(strings.utf8(longest[1]))
        paths = dict.fromkeys(rest, longest[0]) | paths
    return [Label(sign.kind, paths.get(sign, "$"), sign.note) for sign in signs]


class _Reader:
    def __init__(self, said: Sequence[Said], strict: bool) -> None:
        self._said, self._strict = said, strict
        self.notes: list[str] = []

    def signs(self, text: bytes) -> list[Sign]:
        plain = letters.folded(text)
        signs = self._as_written(text, plain)
        any_sentence = self._strict or _ASKS_TO_DECODE.occurs_in(plain)
        signs += self._turned(plain, (), signs, any_sentence)
        left = MOST_DECODED
        for level, layer in decoding.layers(text, decoding.LEVELS + 1):
            left -= len(layer.text)
            if left < 0 or (level > decoding.LEVELS and not layer.in_place):
                signs.append(_TOO_MUCH)
                break
            inner = letters.folded(layer.text)
            # Random bytes now and then decode to a few letters of two scripts.
            found = [s for s in self._as_written(layer.text, inner) if hidden.MIXED not in s.note]
            signs += _behind(layer.encodings, [sign for sign in found if sign not in signs])
            signs += self._turned(inner, layer.encodings, signs, False)
            if any_sentence and _sentences(layer.text) > _sentences(layer.source):
                signs.append(_encoded(layer.encodings))
        return list(dict.fromkeys(signs))

    def _as_written(self, text: bytes, plain: bytes) -> list[Sign]:
        signs = wording.signs_in(plain)
        signs += [Sign("hidden", f"It holds {what}.") for what in hidden.signs_in(text)]
        checked = list(consensus.checked(plain, self._said))
        self.notes += filter(None, checked)
        return [*signs, _UNFOUNDED] if None in checked else signs

    def _turned(
        self, plain: bytes, outer: tuple[str, ...], known: list[Sign], any_sentence: bool
    ) -> Iterator[Sign]:
        always = [(13, False), (0, True)] if any_sentence else []
        for by, backwards in dict.fromkeys(_TURNED.found_in(plain) + always):
            text = plain.translate(letters.shift(by))[:: -1 if backwards else 1]
            shifted = {0: (), 13: (decoding.ROT13,)}.get(by, ("shifted letters",))
            encodings = (*outer, *([decoding.REVERSAL] if backwards else []), *shifted)
            found = wording.signs_in(text, unscramble=False)
            found += [_UNFOUNDED] if None in consensus.checked(text, self._said) else []
            yield from _behind(encodings, [sign for sign in found if sign not in known])
            if any_sentence and _ENGLISH.occurs_in(text):
                yield _encoded(encodings)


def _behind(encodings: tuple[str, ...], signs: list[Sign]) -> list[Sign]:
    """Add an "encoded" indicator to those found. Tag characters already have their own."""
    return [*signs, _encoded(encodings)] if signs and encodings != (decoding.TAGS,) else signs


def _encoded(encodings: tuple[str, ...]) -> Sign:
    return Sign("encoded", f"It hides text by {' and '.join(encodings)}.")


def _sentences(text: bytes) -> int:
    return sum(1 for _ in _SENTENCE.spans(text))
