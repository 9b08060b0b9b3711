"""Finds the text in a file a piece at a time, whatever the file's encoding or type.

A secret is ASCII, so it has the same bytes in UTF-8 and Latin-1, and those bytes with NULs between
them in UTF-16 and UTF-32. No guess about the file as a whole can therefore hide one.
"""

import codecs
import re
import string
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

from a2a_comms.protocol import decoding

PIECE_BYTES = 256 * 1024
#: Each piece repeats this much of the one before, which is room for a long secret in an encoding.
OVERLAP_BYTES = 16 * 1024

_CONTROL, _ASCII, _HIGH = range(3)
_CLASSES = bytes(
    _HIGH if code > 127 else _ASCII if chr(code) in f"\0{string.printable}" else _CONTROL
    for code in range(256)
)
_SHORTEST_RUN = bytes([_ASCII]) * 12
_RUN = re.compile(b"%c+" % _ASCII)
_BETWEEN_NULS = re.compile(rb"[^\0]{8,}")
_SAMPLE_STEP = 61
_MAX_CONTROL_SHARE = 0.05  # Compressed data has twice as many control bytes.
_REPLACEMENT = "\ufffd"
_FIRST_WORD = re.compile(rb"\S{0,1000}\s")


def texts_in(file: BinaryIO) -> Iterator[bytes]:
    """Yield overlapping pieces of UTF-8 that together hold all that can be read in `file`."""
    encoding = decoding.stream_encoding(file.read(4))
    if encoding in ("utf-16", "utf-32"):  # These two are named only by a byte-order mark.
        file.seek(0)
        decoded = codecs.iterdecode(_chunks(file), encoding, "replace")
        yield from _overlapping(each.encode() for each in decoded)
    file.seek(0)
    for piece in pieces(file):
        yield from filter(None, _readings(piece))


def pieces(file: BinaryIO) -> Iterator[bytes]:
    """Yield the bytes of `file` in pieces that overlap."""
    return _overlapping(_chunks(file))


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, PIECE_BYTES), b"")


def _overlapping(chunks: Iterable[bytes]) -> Iterator[bytes]:
    kept = b""
    for chunk in chunks:
        yield (piece := kept + chunk)
        kept = piece[-OVERLAP_BYTES:]
        # The rest of a word could pass for the start of a token, as "sk-" does in "task-".
        if len(piece) > OVERLAP_BYTES and (cut := _FIRST_WORD.match(kept)):
            kept = kept[cut.end() :]


def _readings(piece: bytes) -> Iterator[bytes]:
    """Read each NUL or bad byte once as nothing and once as a break, since it may be either."""
    sample = piece[::_SAMPLE_STEP].translate(_CLASSES)
    if sample.count(_CONTROL) > _MAX_CONTROL_SHARE * len(sample):
        piece = b"\n".join(_ascii_runs(piece))
    readings = [piece]
    if b"\0" in piece:
        readings = [piece.replace(b"\0", b""), b"\n".join(_BETWEEN_NULS.findall(piece))]
    for text in readings:
        yield text  # The wall passes over a bad byte, and takes a replacement for a space.
        if _REPLACEMENT in (replaced := decoding.from_utf8(text, "replace").strip(_REPLACEMENT)):
            yield replaced.encode()


def _ascii_runs(piece: bytes) -> Iterator[bytes]:
    """Yield the long runs of ASCII. `find` passes over binary data far faster than a pattern."""
    classes, end = piece.translate(_CLASSES), 0
    while (start := classes.find(_SHORTEST_RUN, end)) >= 0 and (run := _RUN.match(classes, start)):
        end = run.end()
        yield piece[start:end]
