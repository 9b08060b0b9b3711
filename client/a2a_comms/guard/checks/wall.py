"""The wall: what may not go into a tool call, and what may not be sent."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from a2a_comms.guard.checks import fragments
from a2a_comms.guard.checks import secrets as formats
from a2a_comms.guard.checks.terms import Terms
from a2a_comms.guard.checks.text import decoding, folding, strings
from a2a_comms.guard.checks.text.decoding import Layer

SECRET, TERM, PROMPT = "wall.secret", "wall.term", "wall.prompt"
REDACTED = "[secret]"

_TAIL = 200
_MIN_SECRET = 4


@dataclass(frozen=True)
class Finding:
    rule: str
    reason: str  # it never quotes the text that matched


@dataclass(frozen=True)
class Leaked:
    """What a session has sent: fragments of secrets and private texts, and its last bytes."""

    shown: Mapping[str, int] = field(default_factory=dict)
    tail: str = ""

    def dumps(self) -> str:
        return json.dumps([{name: hex(bits) for name, bits in self.shown.items()}, self.tail])

    @classmethod
    def loads(cls, text: str) -> "Leaked":
        shown, tail = json.loads(text) if text else ({}, "")
        return cls({name: int(bits, 16) for name, bits in shown.items()}, tail)


class Wall:
    def __init__(
        self,
        *,
        secrets: Iterable[str] = (),
        terms: Iterable[str] = (),
        private_texts: Iterable[str] = (),
    ) -> None:
        known = {value.strip() for value in secrets}
        self._secrets = [fragments.KnownSecret(each) for each in known if len(each) >= _MIN_SECRET]
        self._terms = Terms(terms)
        self._private = [fragments.PrivateText(text) for text in set(private_texts)]

    def check_call(self, value: object) -> Finding | None:
        """Look for secrets only, since an agent may use forbidden terms in its own work."""
        return self.check_pieces([strings.all_text(value)])

    def check_pieces(self, pieces: Iterable[bytes]) -> Finding | None:
        """Look for secrets in the pieces of one text, over which a known secret adds up."""
        shown: dict[str, int] = {}
        found = (self._find_secret(each, shown) for text in pieces for each in _all_layers(text))
        return next(filter(None, found), None)

    def check_outbound(
        self, value: object, leaked: Leaked | None = None, marker: str = ""
    ) -> tuple[Finding | None, Leaked]:
        """Return any finding, and what the session has leaked once `value` is sent or refused."""
        leaked = leaked or Leaked()
        shown = dict(leaked.shown)
        values = strings.values_and_keys(value)[0]
        joined = strings.utf8(leaked.tail) + values
        for layer in _all_layers(strings.all_text(value)):
            if finding := self._find_secret(layer, shown) or self._find_private(
                layer, shown, marker
            ):
                return finding, leaked
        if leaked.tail:
            for layer in _all_layers(joined[: 8 * _TAIL]):
                if self._find_secret(layer, shown):
                    return Finding(SECRET, "With what was sent before, it makes a secret."), leaked
        return None, Leaked(shown, joined[-_TAIL:].decode(errors="ignore"))

    def redact(self, value: Any) -> Any:
        """Return `value` without its secrets. A string with an encoded one is replaced whole."""
        if self.check_call(value) is None:
            return value
        redacted = strings.map_strings(value, self._redact)
        if self.check_call(redacted) is None:
            return redacted
        return _without_values(redacted)

    def _redact(self, string: str) -> str:
        text = strings.utf8(string)
        for secret in self._secrets:
            text = text.replace(secret.exact, REDACTED.encode())
        kept, done = [], 0
        for start, end in sorted((start, end) for _, start, end in formats.found_in(text)):
            if start >= done:
                kept += [text[done:start], REDACTED.encode()]
            done = max(done, end)
        string = b"".join([*kept, text[done:]]).decode(errors="ignore")
        return REDACTED if self.check_call(string) else string

    def _find_secret(self, layer: Layer, shown: dict[str, int]) -> Finding | None:
        plain = folding.normalize(layer.text)
        for kind, _, _ in formats.found_in(plain):
            return _finding(layer, SECRET, kind)
        squeezed = folding.alphanumerics(plain).lower() if self._secrets else b""
        for secret in self._secrets:
            if bits := secret.shown_by(squeezed):
                shown[secret.name] = bits = bits | shown.get(secret.name, 0)
            if secret.is_leaked(bits) or (secret.exact in layer.text):
                return _finding(layer, SECRET, "a secret that the guard keeps, or the rest of one")
        return None

    def _find_private(self, layer: Layer, shown: dict[str, int], marker: str) -> Finding | None:
        plain = folding.fold(layer.text)
        if self._terms.occur_in(plain, mirrored=layer.is_transformed):
            return _finding(layer, TERM, "a forbidden term")
        if marker and folding.alphanumerics(marker.lower().encode()) in folding.alphanumerics(
            plain
        ):
            return _finding(layer, PROMPT, "the marker of the agent's rules")
        words = folding.words(plain) if self._private else []
        recited = {text.name: bits for text in self._private if (bits := text.shown_by(words))}
        for name, bits in recited.items():
            shown[name] = bits | shown.get(name, 0)
        total = sum(shown.get(text.name, 0).bit_count() for text in self._private)
        if recited and total >= fragments.RECITED_WORDS:
            return _finding(layer, PROMPT, "too much of the agent's rules or watched files")
        return None


def _all_layers(text: bytes) -> Iterator[Layer]:
    found = [Layer(text)]
    if (plain := folding.normalize(text)) != text:  # invisible characters may split an encoding
        found += [layer for _, layer in decoding.layers(plain)]
    found += [layer for _, layer in decoding.layers(text)]
    for layer in {each.text: each for each in found}.values():
        yield layer
        yield from decoding.transforms(layer)


def _finding(layer: Layer, rule: str, what: str) -> Finding:
    how = f", hidden by {' and '.join(layer.encodings)}" if layer.encodings else ""
    return Finding(rule, f"It holds {what}{how}.")


def _without_values(value: Any) -> Any:
    """Redact every value, for a secret that is spread over several strings."""
    return dict.fromkeys(value, REDACTED) if isinstance(value, dict) else REDACTED
