"""A run's folders `in/` and `out/`, and how to open what a sandbox may have tampered with."""

import errno
import itertools
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock

from a2a_comms.guard.state import playgrounds

#: The folders of runs lie in this one, among the playgrounds.
PARENT = ".runs"


class Folders:
    def __init__(self, root: Path) -> None:
        root = root.resolve()  # the owner may have linked the playgrounds to another disk
        self._root, self.incoming, self.outgoing = root, root / "in", root / "out"
        #: Where the sandbox shows the two.
        self.shown_in = root
        self.incoming.mkdir()
        self.outgoing.mkdir()
        self._taken_bytes, self._lock = 0, Lock()

    def reserve(self, size: int, most: int) -> bool:
        """Count files that are to come in, unless all of them would then pass `most` bytes."""
        with self._lock:
            fits = self._taken_bytes + size <= most
            self._taken_bytes += size if fits else 0
            return fits

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a new folder that the run does not see, and remove it unless it is admitted."""
        with playgrounds.scratch(self._root) as folder:
            yield folder

    def admit(self, staged: Path, name: str) -> Path:
        """Move a staged folder into `in/`, under this name with a number, and return it there."""
        with self._lock:
            names = (self.incoming / f"{name}-{number}" for number in itertools.count(1))
            return staged.rename(next(each for each in names if not os.path.lexists(each)))

    def as_shown(self, path: Path) -> Path:
        """Return the path by which the run knows something in these folders."""
        return self.shown_in / path.relative_to(self._root)


def open_without_links(path: Path, opened: ExitStack) -> int:
    """Open an absolute path one part at a time, and raise `OSError` if any part is a link."""
    # Without O_NONBLOCK, opening a named pipe would wait for a writer.
    flags, parent = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, None
    for part in path.parts[:-1]:
        # With O_PATH, a folder on the way need not be readable, as /home often is not.
        parent = os.open(part, flags | getattr(os, "O_PATH", 0), dir_fd=parent)
        opened.callback(os.close, parent)
        if stat.S_ISLNK(os.fstat(parent).st_mode):
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    opened.callback(os.close, descriptor := os.open(path.parts[-1], flags, dir_fd=parent))
    return descriptor
