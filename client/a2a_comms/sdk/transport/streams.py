"""The bodies that are too large for memory: a file on its way up, and one on its way down."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Iterator
from io import BytesIO
from typing import IO, NamedTuple

import httpx

from a2a_comms.protocol import large_files
from a2a_comms.sdk.errors import BadFile, Unreachable
from a2a_comms.sdk.models import File


class Transfer(NamedTuple):
    """How far one file is, in bytes. Its `name` may be a peer's text."""

    name: str
    done: int
    size: int


OnTransfer = Callable[[Transfer], object] | None


class Upload(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A request's body, for either client. Each attempt calls `pieces` to read it anew."""

    def __init__(
        self, name: str, size: int, pieces: Callable[[], Iterator[bytes]], on_progress: OnTransfer
    ) -> None:
        self._name, self.size, self._pieces, self._on_progress = name, size, pieces, on_progress

    def __iter__(self) -> Iterator[bytes]:
        done = self._report(0)
        for piece in self._pieces():
            yield piece
            done = self._report(done + len(piece))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        done, pieces = self._report(0), self._pieces()
        while piece := await asyncio.to_thread(next, pieces, b""):
            yield piece
            done = self._report(done + len(piece))

    def _report(self, done: int) -> int:
        if self._on_progress:
            self._on_progress(Transfer(self._name, done, self.size))
        return done


class Download:
    """Takes a reply's body into `target`. Each attempt asks only for the bytes that are missing."""

    def __init__(self, file: File, target: IO[bytes], on_progress: OnTransfer) -> None:
        self._file, self._target, self._on_progress = file, target, on_progress
        self._digest, self._size = hashlib.sha256(), 0
        #: The most bytes that it has had, which rises only when an attempt gets further.
        self.furthest = 0
        #: Whether some of its bytes are from an earlier attempt or run.
        self.is_resumed = False

    @property
    def is_complete(self) -> bool:
        return self._digest.hexdigest() == self._file.sha256

    def resume(self) -> None:
        """Take over the bytes that an earlier run left in the target."""
        self._target.seek(0)
        self._digest = hashlib.file_digest(self._target, "sha256")  # type: ignore[call-overload]
        self._size = self.furthest = self._target.tell()

    def restart(self) -> None:
        self._target.seek(0)
        self._target.truncate()
        self._digest, self._size, self.is_resumed = hashlib.sha256(), 0, False

    def headers(self) -> dict[str, str]:
        wanted = {"Range": f"bytes={self._size}-"} if 0 < self._size < self._file.size else {}
        return {"Accept-Encoding": "identity", **wanted}

    def begin(self, status: int) -> None:
        self.is_resumed = status == httpx.codes.PARTIAL_CONTENT
        if not self.is_resumed:  # a proxy may ignore the range
            self.restart()
        self._report()

    def write(self, piece: bytes) -> None:
        if self._size + len(piece) > self._file.size:
            raise self._mismatch()
        if isinstance(self._target, BytesIO):
            self._target.write(piece)
        else:
            large_files.append(self._target, piece)
        self._digest.update(piece)
        self._size += len(piece)
        self.furthest = max(self.furthest, self._size)
        self._report()

    def finish(self) -> None:
        if self.is_complete:
            return
        if self._size < self._file.size:
            raise Unreachable(f"The download of {self._file.name!r} was cut short.")
        raise self._mismatch()

    def _mismatch(self) -> BadFile:
        return BadFile(f"The bytes that came for {self._file.name!r} do not have its digest.")

    def _report(self) -> None:
        if self._on_progress:
            self._on_progress(Transfer(self._file.name, self._size, self._file.size))
