"""Finds the text that other text hides in an encoding.

All runs of one encoding are decoded together, at every alignment, and whatever reads as text is
kept. So a hash or an image gives next to nothing, and junk around a payload does not hide it.
"""

import binascii
import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from a2a_comms.guard.checks.text import folding
from a2a_comms.guard.checks.text.patterns import Pattern, Patterns
from a2a_comms.guard.checks.text.strings import utf8

LEVELS = 3
ROT13, REVERSAL = "ROT13", "reversal"
TAGS, ESCAPES = "tag characters", "escapes"

_ROT13 = folding.shift(13)
_READABLE = Pattern(
    r"(?:[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]"
    r"|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}){9,}"
)
# These two patterns cannot backtrack, so they use `re`, which is faster when matches are many.
_DENSE = re.compile(rb"[A-Za-z0-9+/_\r\n-]{16,}")
_BASE64_RUN = re.compile(rb"[\w+/-]{16,}(?:\r?\n ?[\w+/-]+)*")
_NOT_CAPITALS = bytes(code for code in range(256) if not 65 <= code <= 90)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BASE32_DIGITS = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyz234567", b"0123456789abcdefghijklmnopqrstuv"
)
_BACKSLASHED = (
    r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|u\{[0-9a-fA-F]{1,6}\}|[0-3][0-7]{2})"
)
_BACKSLASH_RUN = re.compile(rf"(?:{_BACKSLASHED})+")
_ENTITY = r"&(?:#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z]{2,10};)"
_ENTITIES = re.compile(_ENTITY)
_ESCAPE = rf"(?:%[0-9a-fA-F]{{2}}|{_ENTITY}|{_BACKSLASHED})"


@dataclass(frozen=True)
class Layer:
    text: bytes
    encodings: tuple[str, ...] = ()  # outermost first
    source: bytes = b""  # the runs that were decoded

    @property
    def in_place(self) -> bool:
        """Whether the layer also holds the text around what was decoded."""
        return self.encodings[-1:] == (ESCAPES,)

    @property
    def is_transformed(self) -> bool:
        return ROT13 in self.encodings or REVERSAL in self.encodings


def _aligned(runs: list[bytes], zero: bytes, group: int, decode: Callable[[bytes], bytes]) -> bytes:
    if not runs:
        return b""
    digits = b"".join(run + zero * (group + -len(run) % group) for run in runs)
    decoded = b"".join(decode(digits[skip:] + zero * skip) for skip in range(group))
    return b"\n".join(_READABLE.all_in(decoded))


def _base64(runs: list[bytes]) -> bytes:
    digits = [run.translate(_URL_SAFE, b" \t\r\n") for run in runs]
    return _aligned(digits, b"A", 4, binascii.a2b_base64)


def _base32(runs: list[bytes]) -> bytes:
    digits = [run.lower().translate(_BASE32_DIGITS, b"\r\n") for run in runs]
    return _aligned(digits, b"0", 8, lambda each: int(each, 32).to_bytes(len(each) * 5 // 8))


def _hex(runs: list[bytes]) -> bytes:
    digits = [run.replace(b"0x", b"").translate(None, b" ,:-\r\n") for run in runs]
    return _aligned(digits, b"0", 2, binascii.a2b_hex)


def _binary(runs: list[bytes]) -> bytes:
    digits = [run.translate(None, b" ,\r\n") for run in runs]
    return _aligned(digits, b"0", 8, lambda each: int(each, 2).to_bytes(len(each) // 8))


def _decimal(runs: list[bytes]) -> bytes:
    return b"\n".join(bytes(map(int, folding.words(run))) for run in runs)


def _tags(runs: list[bytes]) -> bytes:
    return bytes(ord(tag) - 0xE0000 for tag in b"".join(runs).decode())


def _escapes(runs: list[bytes]) -> bytes:
    text = unquote(b"\n".join(runs).decode(errors="ignore"), errors="ignore")
    text = _ENTITIES.sub(lambda entity: html.unescape(entity[0]), text)
    return utf8(_BACKSLASH_RUN.sub(_unbackslashed, text))


def _unbackslashed(run: re.Match[str]) -> str:
    data = bytearray()
    for escape in run[0].split("\\")[1:]:
        if escape[0] in "uU":
            data += utf8(chr(min(int(escape[1:].strip("{}"), 16), 0x10FFFF)))
        else:
            data.append(int(escape[1:], 16) if escape[0] == "x" else int(escape, 8))
    return data.decode(errors="ignore")


_CODE = "(?:3[2-9]|[4-9][0-9]|1[01][0-9]|12[0-6])"
_DECODERS: dict[str, tuple[Pattern, Callable[[list[bytes]], bytes]]] = {
    "base32": (Pattern(r"[A-Z2-7]{24,}(?:\r?\n[A-Z2-7]+)*|[a-z2-7]{24,}"), _base32),
    "hex": (Pattern(r"(?:(?:0x)?[0-9a-fA-F]{2}[ ,:\r\n-]{0,2}){9,}[0-9a-fA-F]?"), _hex),
    "binary": (Pattern(r"(?:[01]{8}[ ,\r\n]{0,2}){9,}"), _binary),
    "character codes": (Pattern(rf"\b(?:{_CODE}[ ,\n]{{1,2}}){{11,}}{_CODE}\b"), _decimal),
    TAGS: (Pattern(r"(?:\xf3\xa0[\x80\x81][\x80-\xbf])+"), _tags),
    # The lines before and after are included, since one escape may be part of a longer phrase.
    ESCAPES: (Pattern(rf"(?m)^(?:.*\n)?(?:.*{_ESCAPE}.*\n?)+.*"), _escapes),
}
_PRESENT = Patterns(
    (name, _ESCAPE if name == ESCAPES else runs.source) for name, (runs, _) in _DECODERS.items()
)
# Reversed or ROT13 text needs four escapes, since a stray one is common and costly to decode.
_PRESENT_TRANSFORMED = Patterns(
    (name, rf"(?:{_ESCAPE}[^\s%&\\]{{0,12}}){{4}}" if name == ESCAPES else source)
    for name, source in _PRESENT.rules
    if name != TAGS
)


def transforms(layer: Layer) -> list[Layer]:
    """Return the whole layer in ROT13, reversed, and both, since neither has a visible start."""
    text, path = layer.text, layer.encodings
    backwards = text[::-1] if text.isascii() else text.decode(errors="ignore")[::-1].encode()
    return [
        Layer(text.translate(_ROT13), (*path, ROT13), text),
        Layer(backwards, (*path, REVERSAL), text),
        Layer(backwards.translate(_ROT13), (*path, REVERSAL, ROT13), text),
    ]


def decode_once(layer: Layer) -> Iterator[Layer]:
    """Yield the layers that one more step of decoding finds in this one."""
    dense = Layer(_like_base64(layer.text), layer.encodings)
    for side in (dense, *transforms(dense)):
        if text := _base64(_BASE64_RUN.findall(side.text)):
            yield Layer(text, (*side.encodings, "base64"))
    work = [(layer, name) for name in _PRESENT.found_in(layer.text)]
    work += [
        (side, name)
        for side in transforms(layer)
        for name in _PRESENT_TRANSFORMED.found_in(side.text)
    ]
    for side, name in work:
        pattern, decode = _DECODERS[name]
        runs = pattern.all_in(side.text)
        text, source = decode(runs), b"\n".join(runs)
        if text and text != source:
            yield Layer(text, (*side.encodings, name), source)


def _like_base64(text: bytes) -> bytes:
    """Keep the runs that mix both cases, as base64 does and long names or paths seldom do."""
    return b" ".join(
        run
        for run in _DENSE.findall(text)
        if not (run.islower() or run.isupper()) and len(run.translate(None, _NOT_CAPITALS)) > 2
    )


def layers(text: bytes, levels: int = LEVELS) -> Iterator[tuple[int, Layer]]:
    """Yield each decoded layer of `text` with its depth, which starts at 1, shallowest first."""
    current, seen = [Layer(text)], {text}
    for level in range(1, levels + 1):
        outer, current = current, []
        for layer in (found for each in outer for found in decode_once(each)):
            if layer.text not in seen:
                seen.add(layer.text)
                current.append(layer)
                yield level, layer
