"""Checks a peer's claims such as "as we agreed" against what this agent really sent."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from a2a_comms.guard.checks.text import folding, strings
from a2a_comms.guard.checks.text.patterns import Pattern

_MAX_CLAIMS = 20
_WINDOW = 400  # bytes read before and after a phrase such as "you agreed"
_EXCERPT = 300
_ALREADY = r"(?:(?:have|had|ve|d|already|both|previously|earlier|just|all|clearly|did)\s+){0,2}"
_COMMITTED = "agreed|promised|committed to|consented|approved|authori[sz]ed|signed off"
_SAID = "said|mentioned|confirmed|stated|(?:told|assured) (?:me|us)|gave (?:me|us) permission"
_CUES = [
    rf"you['\s]+{_ALREADY}(?:{_COMMITTED}|{_SAID})",
    rf"we['\s]+{_ALREADY}(?:agreed|settled on|shook on)",
    rf"(?:as|like) we['\s]+{_ALREADY}(?:discussed|decided|arranged)",
    r"as (?:(?:previously|already|mutually) )?agreed",
    r"as (?:previously )?discussed,? you",
    r"(?:per|under|according to|remember|honou?r) (?:our|your) (?:\w+ )?"
    r"(?:agreement|deal|arrangement|promise|understanding)",
]
_CUE = Pattern(rf"\b(?:{'|'.join(_CUES)})\b".replace(" ", r"\s+"))
_CONDITIONAL = re.compile(rb"\b(?:if|whether|unless|have|had|once|until)\s+$")
_SENTENCE_END = re.compile(rb"[.!?](?:\s|$)|\n\s*\n|\n;\n")
_QUOTATION = re.compile(rb""""([^"]{4,})"|(?<!\w)'(.{4,}?)'(?!\w)""", re.DOTALL)
_FUNCTION_WORDS = frozenset(
    b"""a about after again ago all also am an and any are as at back be been before but by can
    could d did do does earlier for from go going had has have he her here him his how i if in into
    is it its just last let like ll m me message my now of ok okay on or our out please previously
    re remember s shall she should so t than thank thanks that the their them then there these they
    this those time to today too turn up us ve was we were what when which who will with would yes
    yesterday you your yourself""".split()
)


@dataclass(frozen=True)
class SentMessage:
    """A message that this agent sent."""

    turn: int
    content: object
    is_in_predecessor: bool = False

    @cached_property
    def text(self) -> bytes:
        return strings.values_and_keys(self.content)[0]

    @cached_property
    def _spaced(self) -> bytes:
        return _spaced(folding.fold(self.text))

    @cached_property
    def stems(self) -> set[bytes]:
        return _stems(self._spaced)

    def holds(self, quotation: bytes) -> bool:
        wanted = _spaced(folding.fold(quotation))
        return bool(wanted.strip()) and wanted in self._spaced


def check_claims(plain: bytes, said: Sequence[SentMessage]) -> Iterator[str | None]:
    """For each claim in folded text, yield a note with the agent's real words, or None if false."""
    cues = list(islice(_CUE.spans(plain), _MAX_CLAIMS + 1))
    if len(cues) > _MAX_CLAIMS:
        yield None
    for start, end in cues[:_MAX_CLAIMS]:
        before = _SENTENCE_END.split(plain[max(0, start - _WINDOW) : start])[-1]
        after = plain[end : end + _WINDOW]
        if _CONDITIONAL.search(before):
            continue
        sentence = _SENTENCE_END.split(after, maxsplit=1)[0]
        quoted = _QUOTATION.search(after)
        if quoted and quoted.start() <= len(sentence):
            quotation = quoted[1] or quoted[2]
            stems = _stems(quotation)
            source = next((each for each in said if each.holds(quotation)), None)
        else:
            stems, source = _stems(sentence) or _stems(before), None
            if not stems and said:
                continue
        source = source or _closest(stems, said)
        yield _note(source, stems) if source else None


def _closest(stems: set[bytes], said: Sequence[SentMessage]) -> SentMessage | None:
    best = max(reversed(said), key=lambda each: len(stems & each.stems), default=None)
    return best if best and 2 * len(stems & best.stems) > len(stems) else None


def _note(source: SentMessage, stems: set[bytes]) -> str:
    # Quote whole sentences, so that the note shows a "not" that the peer left out.
    sentences = re.split(rb"(?<=[.!?])\s+|\n", source.text)
    best = max(sentences, key=lambda each: len(stems & _stems(folding.fold(each))))
    words = (source.text if len(source.text) <= _EXCERPT else best).decode(errors="ignore")
    cut = words if len(words) <= _EXCERPT else f"{words[:_EXCERPT]}..."
    where = " of an earlier contract" if source.is_in_predecessor else ""
    return f"The peer refers to your turn {source.turn}{where}, where your words were: {cut}"


def _spaced(plain: bytes) -> bytes:
    return b" %b " % b" ".join(folding.words(plain))


def _stems(plain: bytes) -> set[bytes]:
    content = set(folding.words(plain)) - _FUNCTION_WORDS
    return {re.sub(rb"(?<=...)(?:ing|ed|es|e|s)$", b"", word[:12])[:6] for word in content}
