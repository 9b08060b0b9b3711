"""Writes downloads into a folder, where a peer's name can replace nothing and lead nowhere else."""

import hashlib
import itertools
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from a2a_comms.protocol import file_names
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.models import File

_MAX_DRAFTS = 100
_WRITING = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


class Draft(NamedTuple):
    """A download that is not complete yet, and that this process alone may write."""

    path: Path
    file: BinaryIO

    def move_to(self, path: Path) -> None:
        self._release_on_windows()
        self.path.replace(path)

    def remove(self) -> None:
        self._release_on_windows()
        self.path.unlink(missing_ok=True)

    def sync(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())

    def _release_on_windows(self) -> None:
        if sys.platform == "win32":  # it cannot move or remove an open file
            self.file.close()


@contextmanager
def draft_of(file: File, folder: Path) -> Iterator[Draft]:
    """Yield the draft that an earlier run left, or a new one. A failure keeps what it has."""
    # No safe name starts with a tilde, so a peer's file can never be taken for a draft.
    paths = (folder / f"~{file.sha256[:32]}.{number}.part" for number in range(1, _MAX_DRAFTS))
    if (draft := next(filter(None, map(_claim, paths)), None)) is None:
        raise InvalidInput(f"No download can be started in {folder}. Remove its .part files.")
    with draft.file:
        try:
            yield draft
        except BaseException:
            if not (draft.file.closed or draft.file.seek(0, os.SEEK_END)):
                draft.remove()
            raise


def _claim(path: Path) -> Draft | None:
    """Open and lock the draft at `path`, unless it is in use or is not a plain file of ours."""
    with suppress(FileNotFoundError):
        if not _is_own(path.lstat(), is_new=False):
            return None
    file = os.fdopen(os.open(path, _WRITING, 0o666), "r+b")
    with suppress(BlockingIOError, PermissionError, FileNotFoundError):
        private_files.hold(file.fileno(), wait=False)
        # Whoever had the lock until just now may have moved the file to its final name.
        status = os.fstat(file.fileno())
        if _is_own(status, is_new=not status.st_size) and os.path.samestat(status, path.lstat()):
            return Draft(path, file)
    file.close()
    return None


def _is_own(status: os.stat_result, *, is_new: bool) -> bool:
    # Some file systems give every file the same owner, so a new file's owner proves nothing.
    is_ours = is_new or sys.platform == "win32" or status.st_uid == os.geteuid()
    return stat.S_ISREG(status.st_mode) and status.st_nlink <= 1 and is_ours


class Folder:
    """The names in a folder, compared as the least exact file system would compare them."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._entries = {file_names.comparable(each.name): each for each in path.iterdir()}
        self._digests: dict[Path, str] = {}

    def find(self, file: File) -> Path | None:
        """Return where an earlier download put this file, so that a repeat makes no second copy."""
        names = map(file_names.comparable, file_names.alternatives(file.name))
        for name in itertools.takewhile(self._entries.__contains__, names):
            if self._holds(self._entries[name], file):
                return self._entries[name]
        return None

    def add(self, file: File, draft: Draft) -> Path:
        """Move a complete draft to the file's safe name, with a number if that name is taken."""
        path = next(filter(None, map(self._reserve, file_names.alternatives(file.name))))
        try:
            draft.move_to(path)
        except OSError:
            path.unlink()
            raise
        self._digests[path] = file.sha256
        return path

    def _reserve(self, name: str) -> Path | None:
        if (key := file_names.comparable(name)) in self._entries:
            return None
        self._entries[key] = path = self.path / name
        try:
            path.touch(exist_ok=False)  # this follows no link, and only one process can win
        except FileExistsError:
            return None
        return path

    def _holds(self, path: Path, file: File) -> bool:
        if path not in self._digests:
            with suppress(OSError):
                status = path.lstat()
                if stat.S_ISREG(status.st_mode) and status.st_size == file.size:
                    with path.open("rb") as found:
                        self._digests[path] = hashlib.file_digest(found, "sha256").hexdigest()
        return self._digests.get(path) == file.sha256
