"""Files that only their owner can read, and that a crash never leaves half written."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def lock(path: Path, *, wait: bool = True) -> BinaryIO:
    """Take the lock that guards `path`. Closing the result, or exiting, releases it.

    Without `wait`, a lock that is taken raises `BlockingIOError` (`PermissionError` on Windows).
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The lock is a separate file, because `replace` swaps the guarded file for a new one.
    descriptor = os.open(path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
    handle = os.fdopen(descriptor, "rb")
    try:
        hold(descriptor, wait=wait)
    except BaseException:
        handle.close()
        raise
    return handle


def hold(descriptor: int, *, wait: bool) -> None:
    """Lock an open file until it is closed. It raises as `lock` does."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def replace(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file with mode 0600 that durably replaces `path`, unless the block raises."""
    path = path.resolve()  # replace a symbolic link's target, not the link
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    _sync_folder(path.parent)


def make_folder(path: Path) -> None:
    """Make a private folder durably, in one that exists."""
    if not path.is_dir():
        path.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    if sys.platform != "win32":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def append_line(path: Path, line: str) -> None:
    """Add a line to `path` durably, even after one that a crash cut short."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "ab+") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        start = "" if file.read(1) in (b"", b"\n") else "\n"
        file.write(f"{start}{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())


def is_shared(path: Path) -> bool:
    """Whether the mode of `path` gives other users any access."""
    return sys.platform != "win32" and bool(path.stat().st_mode & 0o077)
