"""What a store of files can do beyond Django's interface, and the store that is a folder."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from django.core.files.storage import FileSystemStorage, Storage

from core.chunks import PIECE_BYTES
from core.durable import sync_folder


class Store(Storage, ABC):
    """A storage that takes and gives a file a piece at a time. Its names are never used twice."""

    #: These are the errors that mean that the store is not working.
    faults: tuple[type[Exception], ...] = (OSError,)

    @abstractmethod
    def open_draft(self, name: str) -> IO[bytes]:
        """Return a local file for the bytes of an upload as they arrive."""

    @abstractmethod
    def keep(self, name: str, draft: IO[bytes]) -> None:
        """Make a finished draft durable under its name."""

    @abstractmethod
    def open_from(self, name: str, start: int) -> tuple[IO[bytes], int]:
        """Return the bytes from `start` on and their number, or raise `FileNotFoundError`."""

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Return the size of everything in the store, by its name."""

    @abstractmethod
    def free_bytes(self) -> int:
        """Return the free space on the disk that holds the drafts."""

    def is_intact(self, name: str, sha256: str) -> bool:
        digest = hashlib.sha256()
        with suppress(FileNotFoundError), closing(self.open_from(name, 0)[0]) as file:
            while piece := file.read(PIECE_BYTES):
                digest.update(piece)
            return digest.hexdigest() == sha256
        return False


class FolderStore(Store, FileSystemStorage):
    """A draft is written in its final place, since nobody reads it until its row says so."""

    def open_draft(self, name: str) -> IO[bytes]:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        return os.fdopen(os.open(self._folder() / name, flags, 0o600), "wb")

    def keep(self, name: str, draft: IO[bytes]) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        sync_folder(self._folder())

    def open_from(self, name: str, start: int) -> tuple[IO[bytes], int]:
        file = self.open(name)
        file.seek(start)
        return file, os.fstat(file.fileno()).st_size - start

    def sizes(self) -> dict[str, int]:
        found = {}
        for name in self.listdir("")[1]:
            with suppress(FileNotFoundError):  # It was removed after the listing.
                found[name] = self.size(name)
        return found

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder()).free

    def _folder(self) -> Path:
        folder = Path(self.location)
        if not folder.is_dir():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            sync_folder(folder.parent)
        return folder
