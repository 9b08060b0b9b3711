"""The one folder from which the tools attach files and in which they save them."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from a2a_comms.guard.outgoing import refuse_secrets_in_file
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.files import sources
from a2a_comms.sdk.files.sources import NewFile, OpenFile

# Peers' files go one level down, where a name such as `AGENTS.md` or `conftest.py` means nothing to
# the programs that work in the folder itself.
_RECEIVED = "received"


class Folder:
    """The folder that the owner named. If `path` is None, every use of it is refused."""

    def __init__(self, path: Path | None) -> None:
        self.path = path.resolve() if path else None

    def attachments(self, paths: list[str], settings: Settings) -> list[OpenFile]:
        """Open the files at the paths that a model gave, and check them for secrets."""
        return [self._attachment(each, settings) for each in paths]

    @contextmanager
    def received(self) -> Iterator[Path]:
        """Yield a path to the folder for downloads, which is good until the block ends."""
        with os_error_as(InvalidInput, f"Cannot make the folder {_RECEIVED}"):
            (self._root() / _RECEIVED).mkdir(exist_ok=True)
        with self._held(_RECEIVED) as held:
            yield held

    def saved_as(self, name: str) -> Path:
        return self._root() / _RECEIVED / name

    def _attachment(self, given: str, settings: Settings) -> OpenFile:
        with self._held(given) as held:
            status = held.stat()
            if not stat.S_ISREG(status.st_mode):
                raise InvalidInput(f"{given!r} is not a regular file.")
            if status.st_nlink > 1:
                raise InvalidInput(f"{given!r} is a hard link, which may lead outside the folder.")
            file = sources.open_file(NewFile(held, Path(given).name)).pinned()
            refuse_secrets_in_file(file.name, held, settings, "Leave the secret out.")
        return file

    @contextmanager
    def _held(self, given: str) -> Iterator[Path]:
        """Yield a path to what `given` names, if that is inside the folder after every link."""
        if "\0" in given:
            raise InvalidInput("A path cannot hold NUL.")
        # This check comes first, so that no error tells what exists outside the folder.
        real = self._inside(Path(os.path.realpath(self._root() / given)), given)
        with os_error_as(InvalidInput, f"Cannot read {given!r}"):
            if sys.platform != "linux":
                yield real
                return
            # The descriptor keeps to what was checked, even if a link takes its place meanwhile.
            descriptor = os.open(real, os.O_PATH)
            try:
                held = Path(f"/proc/self/fd/{descriptor}")
                self._inside(held.readlink(), given)
                yield held
            finally:
                os.close(descriptor)

    def _inside(self, real: Path, given: str) -> Path:
        if not real.is_relative_to(self._root()):
            raise InvalidInput(f"{given!r} leads outside {self.path}, the only folder for files.")
        return real

    def _root(self) -> Path:
        if self.path is None:
            raise InvalidInput(
                "No folder for files is allowed, so none can be attached or saved. The user can "
                "allow one by starting this server as `a2a mcp --files FOLDER`."
            )
        return self.path
