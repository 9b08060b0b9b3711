"""Downloads a transcript, which replaces a file only once it has verified."""

import logging
import shutil
import time
from functools import partial
from pathlib import Path
from typing import IO, Any

from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config import private_files, state
from a2a_comms.sdk.endpoints.platform import platform_keys_call
from a2a_comms.sdk.errors import BadTranscript, UntrustedKey
from a2a_comms.sdk.transcripts import pins, verification
from a2a_comms.sdk.transcripts.checks import Verified
from a2a_comms.sdk.transcripts.keys import KeySet, from_jwks
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Plan

log = logging.getLogger("a2a_comms")


def pin(url: str, *, replace: bool = False) -> Plan[dict[str, Any]]:
    served = from_jwks((yield platform_keys_call()), f"The answer of {url}")
    pinned: KeySet = yield partial(pins.update, url, served, replace=replace)
    if strangers := [kid for kid in served if kid not in pinned]:
        log.warning(
            "%s has the signing key %s, which its pinned keys do not vouch for. %s",
            url,
            strangers[0],
            pins.REPIN,
        )
    return {"keys": list(pinned.values())}


def save(
    url: str,
    id: str,
    path: verification.File,
    keys: verification.Keys | None,
    remember: bool,
    accept_history: bool,
) -> Plan[Verified]:
    contract_id, path = calls.segment(id, "contract id"), Path(path)
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is not a regular file.")
    trusted = verification.read_keys((yield from pin(url)) if keys is None else keys)
    asked_at = time.time()

    def verify(file: IO[bytes]) -> Verified:
        file.seek(0)
        try:
            verified = verification.examine(
                file,
                trusted,
                state.platform_label(url),
                remember=remember,
                asked_at=asked_at,
                accept_history=accept_history,
            )
            if verified.terms["id"].replace("-", "") != contract_id.replace("-", ""):
                raise BadTranscript(f"The platform sent contract {verified.terms['id']} instead.")
        except BadTranscript as error:
            advice = f" {pins.REPIN}" if isinstance(error, UntrustedKey) and keys is None else ""
            evidence = _set_aside(file, contract_id)
            raise type(error)(f"{error}{advice} The download is kept as {evidence}.") from None
        return verified

    with os_error_as(InvalidInput, f"Cannot write {path}"), private_files.replacing(path) as draft:
        yield calls.Call("GET", f"{calls.contract_path(id)}/transcript", lambda _: None, sink=draft)
        verified: Verified = yield partial(verify, draft)
    return verified


def _set_aside(file: IO[bytes], contract_id: str) -> Path:
    """Keep a download that failed verification, since it may be evidence against the platform."""
    path = state.folder() / "rejected" / f"{contract_id}-{time.time_ns()}.json"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.seek(0)
    with private_files.replacing(path) as copy:
        shutil.copyfileobj(file, copy)
    return path
