"""Copies the files that a run wants to send to where it cannot change them, and checks them there.

So what the wall has read, and the owner has been shown, is what is sent. The copies outlast a
restart, as a reply that waits for the owner does.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from a2a_comms import safe_text
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.text import files as text_files
from a2a_comms.guard.checks.tools.calls import Verdict
from a2a_comms.guard.errors import BadFiles
from a2a_comms.guard.sandbox import limits
from a2a_comms.guard.sandbox.folders import open_without_links
from a2a_comms.guard.state import playgrounds
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.files import sources
from a2a_comms.sdk.files.sources import NewFile

#: A copy's `name`, `media_type`, `size` and `sha256`, and as `copy` its path in the guard's folder.
Copy = dict[str, Any]

#: This is far more than a message takes by default.
MAX_FILES = 200
_SHOWN_BYTES = 2**20
_PIECE_BYTES = 2**20
_YOUNG_SECONDS = 3600


def left_in(folder: Path) -> list[tuple[Path, str]]:
    """Return each thing that a run has left in a folder or below it, with its name there."""
    found, waiting, count = [], [folder], 0
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if (count := count + 1) > MAX_FILES:
                    raise BadFiles(f"Its out/ holds more than {MAX_FILES} files and folders.")
                path = Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(path)
                else:
                    found.append((path, sources.as_text(str(path.relative_to(folder)))))
    return sorted(found)


def keep_files(caller: Caller, named: Sequence[tuple[Path, str]]) -> list[Copy]:
    """Copy regular files. Each path must have no link in it, since a sandbox may have made that."""
    if not named:
        return []
    mb = caller.profile.resources.files_mb
    room = mb * 2**20 - sum(each.stat().st_size for each in _folder(caller).glob("*"))
    copies = []
    for path, name in named:
        with ExitStack() as opened:
            descriptor, size = _open_regular(path, name, opened)
            if (room := room - size) < 0:
                raise BadFiles(f"Its files have more than {mb} MB (resources.files_mb).")
            if limits.is_disk_low(caller.broker.policy.places.state, size):
                raise BadFiles("The disk has no room for its files.")
            copies.append(keep(caller, name, _pieces(descriptor, size)))
    return copies


def keep(caller: Caller, name: str, pieces: Iterable[bytes], media_type: str | None = None) -> Copy:
    try:
        media_type = sources.open_file(NewFile(b"", name, media_type)).media_type
    except InvalidInput as error:
        raise BadFiles(error.message) from None
    path, digest = playgrounds.prepare(_folder(caller)) / os.urandom(4).hex(), hashlib.sha256()
    with path.open("xb") as copy:
        for piece in pieces:
            digest.update(piece)
            copy.write(piece)
        copy.flush()
        os.fsync(copy.fileno())
        entry = {"name": name, "media_type": media_type, "size": copy.tell()}
    place = path.relative_to(caller.broker.policy.places.folder)
    return entry | {"sha256": digest.hexdigest(), "copy": str(place)}


def check(caller: Caller, copies: Sequence[Copy]) -> Verdict | None:
    """Return a denial if the wall stops a file's name or its text, whatever its media type."""
    for copy in copies:
        if denial := enforcement.check_outbound(caller, copy["name"]):
            return denial._replace(reason=f"A file's name is refused. {denial.reason}")
        with _path(caller.broker, copy).open("rb") as file:
            for piece in text_files.texts_in(file):
                if caller.work:
                    caller.work.wait(0)
                if denial := enforcement.check_outbound(caller, piece.decode(errors="ignore")):
                    name = safe_text.cut(copy["name"], 60)
                    return denial._replace(reason=f"The file {name!r} is refused. {denial.reason}")
    return None


def describe(broker: Broker, copies: Sequence[Copy], *, with_text: bool) -> list[str]:
    """Return a clause for each file. An owner who must decide gets its text, or where it lies."""
    if not with_text:
        return [f"attach {each['name']}" for each in copies]
    lines, room = [], _SHOWN_BYTES
    for copy in copies:
        line = f"attach {copy['name']} ({copy['size']:,} bytes"
        lines.append(f"{line}, not shown here: look at {copy['copy']})")
        if copy["size"] <= room:
            with suppress(UnicodeDecodeError):
                if "\0" not in (text := decoding.to_text(_path(broker, copy).read_bytes())):
                    lines[-1], room = f"{line}): {text}", room - copy["size"]
    return lines


def as_attachments(broker: Broker, copies: Sequence[Copy]) -> list[NewFile]:
    return [NewFile(_path(broker, each), each["name"], each["media_type"] or "") for each in copies]


def as_entries(copies: Sequence[Copy]) -> list[dict[str, Any]]:
    return [{name: value for name, value in each.items() if name != "copy"} for each in copies]


def discard(broker: Broker, copies: Sequence[Copy]) -> None:
    for each in copies:
        _path(broker, each).unlink(missing_ok=True)


def clear(broker: Broker, correlation_id: str) -> None:
    """Remove all the copies that were made for one message."""
    if (folder := _root(broker) / correlation_id).exists():
        playgrounds.remove(folder)


def sweep(broker: Broker) -> None:
    """Remove the copies that a crash has left, or whose conversation has gone."""
    for folder in _root(broker).glob("*"):
        with suppress(FileNotFoundError):
            is_old = time.time() - folder.stat().st_mtime > _YOUNG_SECONDS
            if is_old and not broker.messages.is_unfinished(folder.name):
                playgrounds.remove(folder)


def _open_regular(path: Path, name: str, opened: ExitStack) -> tuple[int, int]:
    shown = repr(safe_text.cut(name, 60))
    try:
        # It is looked at first, since merely opening a device may have an effect.
        if stat.S_ISREG(path.lstat().st_mode):
            descriptor = open_without_links(path, opened)
            if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                return descriptor, status.st_size
    except (OSError, ValueError):
        pass
    # The cause is not told apart, since it could show what lies behind a link.
    raise BadFiles(
        f"{shown} is not a regular file that can be read. No link, pipe or device is sent."
    )


def _pieces(descriptor: int, size: int) -> Iterator[bytes]:
    while size > 0 and (piece := os.read(descriptor, min(size, _PIECE_BYTES))):
        size -= len(piece)
        yield piece


def _root(broker: Broker) -> Path:
    return broker.policy.places.state / "outbox"


def _folder(caller: Caller) -> Path:
    return _root(caller.broker) / caller.correlation_id


def _path(broker: Broker, copy: Copy) -> Path:
    return broker.policy.places.folder / str(copy["copy"])
