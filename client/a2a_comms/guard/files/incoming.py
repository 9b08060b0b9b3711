"""Fetches a peer's files into a run's `in/`, and screens their names and their text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from a2a_comms.agent.work import Work
from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.checks.text import files as text_files
from a2a_comms.guard.errors import BadFiles
from a2a_comms.guard.sandbox import limits
from a2a_comms.guard.sandbox.folders import Folders
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.models import File, Message

#: A file's `name`, `media_type`, `size` and `sha256`.
Entry = dict[str, Any]
Label = dict[str, str]

_SCREENED_BYTES = 2**20


class TooLarge(BadFiles):
    """The files do not fit into `in/`. Their sender may be told that."""


def entries_of(message: Message) -> list[Entry]:
    # The fields are picked one by one, since the screen would not read one that a platform adds.
    fields = ("name", "media_type", "size", "sha256")
    return [{name: getattr(file, name) for name in fields} for file in message.files]


def fetch(
    work: Work, message: Message, entries: Sequence[Entry], folders: Folders, into: Path, mb: int
) -> list[Path]:
    """Save these files of a message in the folder `into`, and return a path for each."""
    size = sum(max(each["size"], 0) for each in entries)
    if not folders.reserve(size, mb * 2**20):
        raise TooLarge(f"The agent takes at most {mb} MiB of files for one request.")
    if entries and limits.is_disk_low(folders.incoming, size):
        raise BadFiles("The disk has no room for its files.")
    wanted = replace(message, files=list(map(File.from_json, entries)))
    try:
        with work.running():
            return work.client.download(wanted, into, lambda _: work.wait(0))
    except A2AError as error:
        work.wait(0)
        raise BadFiles(f"Its files could not be fetched. {error.message}") from None


def screen_names(entries: Sequence[Entry], *, strict: bool) -> list[Label]:
    named = [{key: each[key] for key in ("name", "media_type")} for each in entries]
    return list(map(asdict, screen({"files": named}, strict=strict).labels)) if named else []


def screen_texts(paths: Sequence[Path], *, strict: bool) -> list[Label]:
    """Screen the files' text, up to a limit for all of them. In strict mode, more is a label."""
    labels: dict[tuple[str, str], Label] = {}
    room = _SCREENED_BYTES
    for where, piece in _pieces(paths):
        if room <= 0:
            note = "It has more text than the screen reads."
            rest = [{"kind": "unread", "path": where, "note": note}] if strict else []
            return [*labels.values(), *rest]
        room -= min(len(piece), text_files.PIECE_BYTES)
        for each in screen(piece.decode(errors="ignore"), strict=strict).labels:
            labels.setdefault((where, each.note), asdict(each) | {"path": where})
    return list(labels.values())


def _pieces(paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    for index, path in enumerate(paths):
        with path.open("rb") as file:
            yield from ((f"$.files[{index}]", piece) for piece in text_files.texts_in(file))
