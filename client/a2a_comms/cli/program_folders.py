"""The files of one run under `a2a serve`: the request's, the answer's, and its reports."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from a2a_comms.agent.work import Work
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.files import sources
from a2a_comms.sdk.files.sources import NewFile, OpenFile
from a2a_comms.terminal import output

# This is far more than a message takes, and fewer than a process may have open.
_MAX_FILES = 200


class Folders(NamedTuple):
    incoming: Path
    outgoing: Path
    #: The SDK keeps a file in this folder for each of the command's waits for a task.
    waits: Path
    #: This is a file, to which the command adds a line for what it has used.
    usage: Path

    def has_waits(self) -> bool:
        try:
            return any(self.waits.iterdir())
        except OSError:
            return False

    def answer_files(self) -> list[OpenFile]:
        """Open the regular files that the command left, each named by its path in the folder."""
        if self.outgoing.is_symlink() or not self.outgoing.is_dir():
            raise InvalidInput("The command removed or replaced the folder A2A_OUT.")
        paths = list(islice(self._regular_files(), _MAX_FILES + 1))
        if len(paths) > _MAX_FILES:
            raise InvalidInput(f"A2A_OUT has over {_MAX_FILES} files. Put them into an archive.")
        named = (NewFile(path, self._name(path)) for path in sorted(paths))
        return [sources.open_file(each, follow_links=False).pinned() for each in named]

    def _regular_files(self) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            raise InvalidInput(f"Cannot read {error.filename}: {error.strerror}.")

        for folder, folders, others in os.walk(self.outgoing, onerror=refuse):
            for path in (Path(folder, name) for name in folders + others):
                if path.is_symlink() or not (path.is_file() or path.is_dir()):
                    output.warn(f"{self._name(path)} is not sent: it is not a regular file.")
                elif path.is_file():
                    yield path

    def _name(self, path: Path) -> str:
        return sources.as_text(path.relative_to(self.outgoing).as_posix())


@contextmanager
def folders_for(work: Work) -> Iterator[Folders]:
    """Yield new private folders, with the request's files downloaded, and remove them after."""
    private_files.make_folder(work.scratch)
    with TemporaryDirectory(prefix="run-", dir=work.scratch, ignore_cleanup_errors=True) as run:
        folders = Folders(*(Path(run, e).absolute() for e in ("in", "out", "waits", "usage")))
        for folder in (folders.incoming, folders.outgoing, folders.waits):
            folder.mkdir()
        folders.usage.touch()
        work.client.download(work.message, folders.incoming, lambda _: work.wait(0))
        yield folders
