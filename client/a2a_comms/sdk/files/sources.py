"""Opens the files that are to be sent, and notices one that changes before it has been read."""

import hashlib
import mimetypes
import os
import stat
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.models import File

_PIECE_BYTES = 256 * 1024
_MAX_NAME_LENGTH = 255
# Without O_NONBLOCK, opening a named pipe would wait for a writer. Windows has O_BINARY instead.
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@dataclass(frozen=True)
class NewFile:
    """A file to send, from a path or from bytes.

    The name is by default the path's last part, and the media type is guessed from the name. An
    empty `media_type` sends none.
    """

    source: str | os.PathLike[str] | bytes = field(repr=False)
    name: str | None = None
    media_type: str | None = None


class _Handle:
    """A regular file, open for as long as anything refers to this. Threads may share it."""

    def __init__(self, path: Path, *, follow_links: bool) -> None:
        self.path, self._lock = path, threading.Lock()
        if "\0" in str(path):
            raise InvalidInput("The path of a file cannot hold NUL. Give bytes as NewFile(data).")
        with os_error_as(InvalidInput, f"Cannot read {path}"):
            self._require_regular(path.stat(follow_symlinks=follow_links))
            flags = _READING if follow_links else _READING | getattr(os, "O_NOFOLLOW", 0)
            self._descriptor = os.open(path, flags)
            weakref.finalize(self, os.close, self._descriptor)
            self._require_regular(os.fstat(self._descriptor))

    def stamp(self) -> tuple[int, int]:
        """Return the size and the time of the last change."""
        with os_error_as(InvalidInput, f"Cannot read {self.path}"):
            status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def read(self, start: int) -> bytes:
        with self._lock, os_error_as(InvalidInput, f"Cannot read {self.path}"):
            os.lseek(self._descriptor, start, os.SEEK_SET)
            return os.read(self._descriptor, _PIECE_BYTES)

    def _require_regular(self, status: os.stat_result) -> None:
        if stat.S_ISDIR(status.st_mode):
            raise InvalidInput(f"{self.path} is a folder. Attach its files, or an archive of it.")
        if not stat.S_ISREG(status.st_mode):
            raise InvalidInput(
                f"{self.path} is not a regular file. Save what it gives to a file, and attach that."
            )


@dataclass(frozen=True)
class OpenFile:
    """A file that can be read until it has been sent, even if it is deleted meanwhile."""

    name: str
    media_type: str | None
    _content: bytes | _Handle = field(repr=False)
    _stamp: tuple[int, int] | None = field(default=None, repr=False)

    @property
    def source(self) -> Path | bytes:
        return self._content if isinstance(self._content, bytes) else self._content.path

    @property
    def size(self) -> int:
        if isinstance(self._content, bytes):
            return len(self._content)
        return (self._stamp or self._content.stamp())[0]

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        return digest.hexdigest()

    def pinned(self) -> "OpenFile":
        """Return the file as it is now, so that reading it fails after any later change."""
        if isinstance(self._content, bytes) or self._stamp:
            return self
        return replace(self, _stamp=self._content.stamp())

    def pieces(self) -> Iterator[bytes]:
        content, size, done = self._content, self.size, 0
        if isinstance(content, bytes):
            yield from (content[at : at + _PIECE_BYTES] for at in range(0, size, _PIECE_BYTES))
            return
        while piece := content.read(done):
            done += len(piece)
            if done > size or content.stamp() != self._stamp:
                raise self.change_error()
            yield piece
        if done < size:
            raise self.change_error()

    def change_error(self) -> InvalidInput:
        return InvalidInput(
            f"{self.name} changed while it was being sent. Send it once it is complete."
        )


#: A path, a `NewFile`, or a `File` of an earlier message, which is not uploaded again.
Attachment = str | os.PathLike[str] | NewFile | File | OpenFile
Attachments = Iterable[Attachment]


def opened(files: Attachments | Attachment | None) -> list[OpenFile | File]:
    """Open each new file, or raise `InvalidInput` for one that cannot be sent."""
    is_one = isinstance(files, str | bytes) or not isinstance(files, Iterable | None)
    given: Iterable[object] = [files] if is_one else files or ()  # type: ignore[assignment]
    return [each if isinstance(each, OpenFile | File) else open_file(each) for each in given]


def pinned(files: Attachments | None) -> list[OpenFile | File]:
    return [each.pinned() if isinstance(each, OpenFile) else each for each in opened(files)]


def open_file(file: object, *, follow_links: bool = True) -> OpenFile:
    new = NewFile(file) if isinstance(file, str | os.PathLike) else file
    if not isinstance(new, NewFile):
        raise InvalidInput(
            f"A file is a path, a NewFile or a message's File, not {type(file).__name__}. "
            "Give bytes as NewFile(data, name)."
        )
    content: bytes | _Handle
    if isinstance(new.source, bytes | bytearray | memoryview):
        content, own_name = bytes(new.source), "file"
    elif isinstance(new.source, str | os.PathLike) and os.fspath(new.source):
        content = _Handle(Path(new.source), follow_links=follow_links)
        own_name = as_text(content.path.name)
    else:
        raise InvalidInput("A file needs a path that is not empty, or bytes.")
    name = _checked(own_name if new.name is None else new.name, "name")
    media_type = _guess_type(name) if new.media_type is None else new.media_type
    return OpenFile(name, _checked(media_type, "media type") if media_type else None, content)


def as_text(path: str) -> str:
    """Return a path as valid Unicode, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def _checked(text: object, what: str) -> str:
    if not (isinstance(text, str) and 0 < len(text) <= _MAX_NAME_LENGTH and "\0" not in text):
        raise InvalidInput(f"A file's {what} is 1 to {_MAX_NAME_LENGTH} characters, without NUL.")
    if text.isspace():
        raise InvalidInput(f"A file's {what} cannot be blank, as {text!a} is.")
    if text.encode(errors="replace").decode() != text:
        raise InvalidInput(f"The file's {what} {text!a} is not valid Unicode.")
    return text


def _guess_type(name: str) -> str | None:
    # Only the last suffix counts, since the bytes of a `.tar.gz` are not those of a tar archive.
    return mimetypes.guess_type(f"file{PurePosixPath(name).suffix}")[0]
