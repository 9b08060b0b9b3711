"""Keeps copies of a finished answer's files on disk, until the answer has been posted."""

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.files.sources import NewFile, OpenFile
from a2a_comms.sdk.models import File

#: A file as the store notes it: a received one as the API has it, or else a copy's number and name.
Entry = dict[str, Any]


class KeptFiles:
    """Each message's copies lie in a folder of their own, under numbers in place of names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, message_id: str, files: Iterable[OpenFile | File]) -> list[Entry]:
        entries: list[Entry] = []
        for number, file in enumerate(files):
            if isinstance(file, File):
                entries.append(file.raw)
                continue
            folder = self._folder_of(message_id)
            private_files.make_folder(self.folder)
            private_files.make_folder(folder)
            with private_files.replacing(folder / str(number)) as copy:
                copy.writelines(file.pieces())
            entries.append({"copy": number, "name": file.name, "media_type": file.media_type})
        return entries

    def find(self, message_id: str, entry: Entry) -> NewFile | File:
        if "sha256" in entry:
            return File.from_json(entry)
        path = self._folder_of(message_id) / str(entry["copy"])
        return NewFile(path, entry["name"], entry["media_type"] or "")

    def remove(self, message_id: str) -> None:
        shutil.rmtree(self._folder_of(message_id), ignore_errors=True)

    def remove_all_but(self, message_ids: Iterable[str]) -> None:
        """Remove what a crash has left, which is all that belongs to none of these answers."""
        for folder in set(self.folder.glob("*")) - set(map(self._folder_of, message_ids)):
            shutil.rmtree(folder, ignore_errors=True)

    def _folder_of(self, message_id: str) -> Path:
        # The id is the platform's text, so it must not choose a path.
        return self.folder / hashlib.sha256(message_id.encode()).hexdigest()[:32]
