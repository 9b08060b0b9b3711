"""Reads a transcript's JSON one message at a time, whatever its layout and order of members."""

import codecs
import json
import re
from collections import deque
from collections.abc import Iterator
from typing import IO, Any, NoReturn

from a2a_comms.protocol import decoding, exact_json
from a2a_comms.sdk.errors import BadTranscript

START_BYTES = 4
LONG_ARRAYS = ("messages", "tasks")

_CHUNK = 256 * 1024
# This is far more than any server takes in one request.
_MAX_VALUE_LENGTH = 32 * 1024 * 1024
# A fault this near to the end of what has been read may be only a token that was cut in two.
_MAX_TOKEN_LENGTH = 12
_SPACE = re.compile(r"[ \t\r\n]*")


def members(file: IO[bytes], start: bytes | None = None) -> Iterator[tuple[str, Any]]:
    """Yield each name and value. A long array's is an iterator, to exhaust before going on.

    `start` is the file's first `START_BYTES`, if the caller has read those.
    """
    text = _Text(file, file.read(START_BYTES) if start is None else start)
    if not text.peek():
        raise BadTranscript("The file is empty.")
    if text.peek() != "{":
        raise BadTranscript("This is not a transcript: it does not start as a JSON object.")
    seen = set()
    for _ in text.items("{", "}"):
        if text.peek() != '"':
            text.fail("Expecting a name in double quotes")
        if (name := text.value()) in seen:
            text.fail(_repeated(name))
        seen.add(name)
        text.take(":")
        if name in LONG_ARRAYS and text.peek() == "[":
            yield name, (text.value() for _ in text.items("[", "]"))
        else:
            yield name, text.value()
    if text.peek():
        text.fail("There is more after the transcript's end")


def records(file: IO[bytes], wanted: str) -> Iterator[Any]:
    """Yield the items of one long array, from the start of a file that has been verified."""
    file.seek(0)
    for name, value in members(file):
        if name == wanted:
            yield from value
            return
        if name in LONG_ARRAYS:
            deque(value, maxlen=0)


class _Text:
    """A window that moves over the decoded file."""

    def __init__(self, file: IO[bytes], start: bytes) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder(decoding.stream_encoding(start))()
        self._window, self._at, self._lines_left_behind, self._ended = "", 0, 0, False
        self._window = self._decode(start)

    def peek(self) -> str:
        """Return the next character that is not white space, or "" at the end of the file."""
        while True:
            self._at = _SPACE.match(self._window, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._window) or self._ended:
                return self._window[self._at : self._at + 1]
            self._read_more()

    def take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            self.fail(f"Expecting {' or '.join(map(repr, expected))}")
        self._at += 1
        return found

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Yield before each item of an object or array, so that the caller can read the item."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take(",", closing) == ",":
            yield

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._window, self._at)
                return value
            except json.JSONDecodeError as error:
                in_string = error.msg.startswith("Unterminated string")
                may_be_cut = in_string or len(self._window) - error.pos <= _MAX_TOKEN_LENGTH
                if self._ended or not may_be_cut:
                    self._at = len(self._window) if in_string else error.pos
                    self.fail(error.msg.removesuffix(" at"), may_be_cut=may_be_cut)
            except exact_json.RepeatedKey as error:
                self.fail(f"{_repeated(error.key)} in the value that starts here")
            except (RecursionError, ValueError):
                self.fail("This value is too deep, or holds too long a number")
            if len(self._window) - self._at > _MAX_VALUE_LENGTH:
                self.fail("This value is larger than any in a transcript")
            self._read_more()

    def fail(self, fault: str, *, may_be_cut: bool = False) -> NoReturn:
        rest = self._window[self._at :].rstrip()
        if (self._ended and not rest) or (may_be_cut and not rest.endswith("}")):
            raise BadTranscript(
                f"The file is cut short: it ends on line {self._line()}, unfinished."
            )
        raise BadTranscript(f"Line {self._line()} cannot be read. {fault}.")

    def _line(self) -> int:
        return self._lines_left_behind + self._window.count("\n", 0, self._at) + 1

    def _read_more(self) -> None:
        self._lines_left_behind = self._line() - 1
        unread = self._window[self._at :]
        # The window doubles, so that a long value is not parsed again for every chunk.
        self._window = unread + self._decode(self._file.read(max(_CHUNK, len(unread))))
        self._at = 0

    def _decode(self, data: bytes) -> str:
        self._ended = not data
        try:
            return self._decoder.decode(data, final=self._ended)
        except UnicodeError:
            if self._ended:
                raise BadTranscript("The file is cut short: it ends inside a character.") from None
            raise BadTranscript(
                "This is not a transcript: it is not UTF-8 or UTF-16 text."
            ) from None


def _repeated(name: str) -> str:
    return f"The name {name!r:.60} is repeated"


_DECODER = json.JSONDecoder(object_pairs_hook=exact_json.unique_keys)
