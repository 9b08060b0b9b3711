"""Fetches a contract's files, checks their digests, and resumes a download that broke off."""

import os
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from pathlib import Path

from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.errors import BadFile, NotFound
from a2a_comms.sdk.files.folders import Draft, Folder, draft_of
from a2a_comms.sdk.models import File, Message
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, Plan, Runner
from a2a_comms.sdk.transport.streams import Download, OnTransfer

Place = str | os.PathLike[str]


def file_path(contract_id: str, sha256: str) -> str:
    return f"{calls.contract_path(contract_id)}/files/{sha256}"


def read(contract_id: str, file: File, run: Runner = calls.directly) -> Plan[bytes]:
    buffer = BytesIO()
    yield from run(_call(contract_id, file, Download(file, buffer, None)))
    return buffer.getvalue()


def save(contract_id: str, file: File, path: Place, on_progress: OnTransfer = None) -> Plan[Path]:
    """Put the file at `path`, which is replaced only once all bytes have come and are right."""
    path = Path(path)
    with os_error_as(InvalidInput, f"Cannot write {path}"):
        if path.exists() and not path.is_file():
            raise InvalidInput(f"{path} is not a regular file.")
        with draft_of(file, path.parent) as draft:
            yield from _complete(contract_id, file, draft, on_progress)
            draft.move_to(path)
    return path


def save_all(
    messages: Iterable[Message], place: Place, on_progress: OnTransfer
) -> Plan[list[Path]]:
    """Save all that can be had. A file that is gone or damaged raises only after the others."""
    wanted = [(message.contract_id, file) for message in messages for file in message.files]
    if not wanted:
        return []
    paths: list[Path] = []
    faults: list[tuple[File, BadFile | NotFound]] = []
    with os_error_as(InvalidInput, f"Cannot write in {place}"):
        folder: Folder = yield partial(Folder, Path(place))
        for contract_id, file in wanted:
            path: Path | None = yield partial(folder.find, file)
            try:
                paths.append(path or (yield from _add(contract_id, file, folder, on_progress)))
            except (BadFile, NotFound) as error:
                faults.append((file, error))
    if faults:
        (file, fault), *others = faults
        more = f" and {len(others)} more" if others else ""
        rest = " The other files are saved." if paths else ""
        fault.message = f"Could not save {file.name!r}{more}. {fault.message}{rest}"
        fault.args = (fault.message,)
        raise fault
    return paths


def _add(contract_id: str, file: File, folder: Folder, on_progress: OnTransfer) -> Plan[Path]:
    with draft_of(file, folder.path) as draft:
        yield from _complete(contract_id, file, draft, on_progress)
        return folder.add(file, draft)


def _complete(contract_id: str, file: File, draft: Draft, on_progress: OnTransfer) -> Plan[None]:
    download = Download(file, draft.file, on_progress)
    call = _call(contract_id, file, download)
    yield download.resume
    try:
        try:
            if not (download.is_complete and file.size):
                yield call
        except BadFile:
            if not download.is_resumed:
                raise
            download.restart()  # the fault may lie in the bytes that were there before
            yield call
    except (BadFile, NotFound):  # nothing may be left of a wrong file, or of a redacted one
        download.restart()
        raise
    yield draft.sync


def _call(contract_id: str, file: File, download: Download) -> Call[None]:
    path = file_path(contract_id, file.sha256)
    return Call("GET", path, lambda _: download.finish(), sink=download)
