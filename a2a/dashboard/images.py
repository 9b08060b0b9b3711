"""Recognising a PNG, JPEG, GIF or WebP image by its first bytes. Nothing is ever decoded here."""

from contextlib import suppress
from struct import error, unpack_from
from typing import NamedTuple

MAX_BYTES = 10 * 1024 * 1024
MAX_PIXELS = 25_000_000  # A small file can unpack to gigabytes in the reader's browser.
JPEG = b"\xff\xd8\xff"
JPEG_HEADER_BYTES = 256 * 1024  # A photo's size can come after this much other data.

_FRAME_MARKERS = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_MAX_SEGMENTS = 200


class Image(NamedTuple):
    media_type: str
    width: int
    height: int

    def can_be_shown(self, file_size: int) -> bool:
        return file_size <= MAX_BYTES and 0 < self.width * self.height <= MAX_PIXELS


def recognise(start: bytes) -> Image | None:
    with suppress(error):
        if start.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"):
            return Image("image/png", *unpack_from(">II", start, 16))
        if start.startswith((b"GIF87a", b"GIF89a")):
            return Image("image/gif", *unpack_from("<HH", start, 6))
        if start.startswith(JPEG):
            return Image("image/jpeg", *_jpeg_size(start))
        if start.startswith(b"RIFF") and start.startswith(b"WEBPVP8", 8):
            return Image("image/webp", *_webp_size(start))
    return None


def _jpeg_size(start: bytes) -> tuple[int, int]:
    at = 2
    for _ in range(_MAX_SEGMENTS):
        lead, marker, length, _, height, width = unpack_from(">BBHBHH", start, at)
        if lead == 0xFF and marker in _FRAME_MARKERS:
            return width, height
        at += 1 if marker == 0xFF else 2 + length
    return 0, 0


def _webp_size(start: bytes) -> tuple[int, int]:
    if start.startswith(b"L", 15):
        (bits,) = unpack_from("<I", start, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if start.startswith(b"X", 15):
        width, height = (int.from_bytes(each, "little") for each in unpack_from("3s3s", start, 24))
        return width + 1, height + 1
    width, height = unpack_from("<HH", start, 26)
    return width & 0x3FFF, height & 0x3FFF
