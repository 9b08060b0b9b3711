"""Attaching files and saving them, and the options for that."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import click

from a2a_comms.cli import ids
from a2a_comms.cli.base import Size
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError, InvalidInput, os_error_as
from a2a_comms.sdk.files import limits, sources
from a2a_comms.sdk.files.sources import OpenFile
from a2a_comms.sdk.models import File, Message
from a2a_comms.terminal import layout, output, wording

if TYPE_CHECKING:
    from a2a_comms.sdk.transport.streams import OnTransfer

FOLDER = click.Path(file_okay=False, readable=False, path_type=Path)

attach_option = click.option(
    "--attach",
    type=click.Path(readable=False),
    metavar="FILE",
    multiple=True,
    help="Send this file along. Repeat it for more.",
)
out_option = click.option(
    "--out", type=FOLDER, metavar="FOLDER", help="Save the answer's files in this folder."
)
max_file_bytes_option = click.option(
    "--max-file-bytes",
    type=Size(),
    help="The most that the contract's files may add up to, such as 10MiB. 0 admits none.",
)


def refuse_path_as_text(typed: str | None, paths: Sequence[str]) -> None:
    """Catch `--attach *.pdf` for two files, which would send the second one's name as the text."""
    if typed and paths and typed not in paths and os.path.isfile(typed):  # noqa: PTH113
        raise click.UsageError(
            f"{typed} is a file, and each file needs an --attach of its own. "
            "To send only its name, add --text."
        )


def attached(session: Session, paths: Iterable[str]) -> list[OpenFile]:
    """Open the files, as they are now. One that is past a limit is refused before it is read."""
    if "-" in paths:
        raise InvalidInput("--attach cannot read stdin. Save it to a file, and attach that.")
    files = [sources.open_file(path).pinned() for path in paths]
    if files and (sizes := session.client.status().limits):
        limits.require_files(files, sizes)
    return files


@contextmanager
def progress_bar(session: Session) -> Iterator["OnTransfer"]:
    """Yield a function that shows how far a file is, if a person is reading stderr."""
    if session.json or not output.is_stderr_a_terminal():
        yield None
        return
    with layout.transfer_bar() as update:
        yield lambda transfer: update(*transfer)


def make_folder(folder: Path | None) -> None:
    """Find out that the answer's files cannot be saved before the work is asked for, not after."""
    if folder:
        with os_error_as(InvalidInput, f"Cannot write in {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()


def save(session: Session, messages: Sequence[Message], folder: Path) -> list[Path]:
    with progress_bar(session) as on_progress:
        return session.client.download(messages, folder, on_progress)


@contextmanager
def handing_over(session: Session, message: Message, folder: Path | None) -> Iterator[list[Path]]:
    """Save the files of the message that the block prints, or else say how to get them.

    They are saved first, since a closed pipe ends the command. The block runs even if that fails.
    """
    saved: list[Path] = []
    try:
        if folder:
            saved = save(session, [message], folder)
    except (A2AError, KeyboardInterrupt):
        output.note("The files are not all saved. This goes on from there:")
        _offer_download(session, message, folder)
        with suppress(BrokenPipeError):
            yield saved
        raise
    try:
        yield saved
    finally:
        _report(session, message, saved)


def hand_over(session: Session, message: Message, folder: Path | None) -> None:
    """Do the same for a message that is not printed, or has been."""
    _report(session, message, save(session, [message], folder) if folder else [])


def sent_as(file: File, path: Path) -> str:
    """Return the words that give a file's own name, if it was saved under another."""
    return "" if file.name == path.name else f", sent as {file.name!r}"


def _report(session: Session, message: Message, saved: Sequence[Path]) -> None:
    if session.json:  # the output lists the files
        return
    for file, path in zip(message.files, saved, strict=False):
        output.note(f"Saved {path}{sent_as(file, path) if output.is_stderr_a_terminal() else ''}")
    if message.files and not saved:
        names = ", ".join(file.name for file in message.files)
        files = wording.count(len(message.files), "file")
        output.note(f"{message.sender.name} sent {files}: {names}. To download:")
        _offer_download(session, message, None)


def _offer_download(session: Session, message: Message, folder: Path | None) -> None:
    profile = ["--profile", session.profile] if session.profile else []
    out = [f"--out={folder}"] if folder else []
    where = [ids.short(message.contract_id), ids.short(message.id)]
    output.command_to_paste(shlex.join(["a2a", "download", *profile, *where, *out]))
