"""Opens a backup, and checks the whole file."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from a2a.server.backups.file_format import END_OF_TABLE, BadBackup, Manifest, Reader
from core.refusals import SetupError
from core.schema import inspection


class Backup:
    """A backup that has been read to its end, and that this release can restore."""

    def __init__(self, envelope: Reader) -> None:
        self._envelope = envelope
        try:
            self.manifest = Manifest.from_line(self._contents().readline())
            self.rows = sum(1 for _, rows in self.tables() for _ in rows)
        except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, KeyError, TypeError):
            raise BadBackup("opens, but what it holds is not a backup") from None
        if unknown := inspection.unknown_migrations(self.manifest.migrations):
            raise BadBackup(
                f"comes from a newer release ({self.manifest.release}, with the migration "
                f"{unknown[0]}). Restore it with that release or a later one"
            )

    def tables(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield each table's name and rows. Read all of a table's rows before asking for more."""
        contents = self._contents()
        contents.readline()
        for name in self.manifest.tables:
            yield name, _rows(contents)
        if contents.read(1):
            raise ValueError("more follows the last table")

    def _contents(self) -> BinaryIO:
        return io.BufferedReader(gzip.GzipFile(fileobj=self._envelope.contents()), 65_536)


def _rows(contents: BinaryIO) -> Iterator[bytes]:
    while (row := contents.readline()) != END_OF_TABLE:
        if not row:
            raise EOFError
        yield row


@contextmanager
def open_backup(path: Path, passphrase: Callable[[], str]) -> Iterator[Backup]:
    if path.exists() and not path.is_file():
        raise SetupError(f"{path} is not a file. A backup is read twice, so a pipe will not do.")
    try:
        with path.open("rb") as file:
            envelope = Reader(file)
            envelope.unlock(passphrase())
            yield Backup(envelope)
    except BadBackup as error:
        raise SetupError(f"{path} {error}. Nothing was changed.") from None
