"""Parses a stream of server-sent events."""

from collections.abc import Iterable, Iterator

MEDIA_TYPE = "text/event-stream"


def data_of_events(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the data of each event. One that the stream's end cuts short does not count."""
    data: list[bytes] = []
    for line in _lines(pieces):
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:").removeprefix(b" "))
        elif not line and any(data):
            yield b"\n".join(data)
            data = []


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Split bytes. httpx splits text, and so also at line separators that JSON may hold."""
    unfinished = bytearray()
    for piece in pieces:
        *ends, rest = piece.split(b"\n")
        for end in ends:
            yield bytes(unfinished + end).removesuffix(b"\r")
            unfinished.clear()
        unfinished += rest
