"""Verifies a file offline: chooses whom to trust, checks it, and consults the remembered heads."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config import settings, state
from a2a_comms.sdk.errors import ConfigError, UntrustedKey
from a2a_comms.sdk.transcripts import archives, checks, endings, heads, parser, pins
from a2a_comms.sdk.transcripts import keys as key_sets
from a2a_comms.sdk.transcripts.checks import Verified
from a2a_comms.sdk.transcripts.keys import KeySet

log = logging.getLogger("a2a_comms")

File = str | PathLike[str]
#: A JWKS, or a file that holds one.
Keys = Mapping[str, Any] | File

_IN_MEMORY = 64 * 1024
_LARGEST_JWKS = 1024 * 1024


def verify_transcript(
    file: File | IO[bytes],
    keys: Keys | None = None,
    *,
    profile: str | None = None,
    remember: bool = True,
) -> Verified:
    """Check a transcript, or an archive of one with its files, with no network.

    It trusts `keys`, or else those pinned for the profile's platform, and raises `BadTranscript`
    for the first thing wrong. With `remember`, it raises `HistoryChanged` if the file contradicts
    a head seen before.
    """
    if keys is None:
        url = settings.resolve(None, None, None, profile).base_url
        trusted, platform = pins.load(url), state.platform_label(url)
        advice = f"The keys pinned for {url} were used: for another platform, give --keys."
        if not trusted:
            raise InvalidInput(
                f"No keys are pinned for {url}, and a key in the file proves nothing. Give --keys "
                "with a copy of the platform's /.well-known/jwks.json, or run `a2a platform-keys`."
            )
    else:
        trusted, platform = read_keys(keys), None
        advice = "It is another platform's, or a forgery."
    try:
        if not isinstance(file, str | PathLike):
            return examine(file, trusted, platform, remember=remember)
        with Path(file).open("rb") as opened:
            return examine(opened, trusted, platform, remember=remember)
    except UntrustedKey as error:
        raise UntrustedKey(f"{error} {advice}") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {error.filename or 'it'}: {error.strerror}.") from None


def read_keys(keys: Keys) -> KeySet:
    if isinstance(keys, Mapping):
        return key_sets.from_jwks(dict(keys), "keys")
    source = str(keys)
    with os_error_as(InvalidInput, f"Cannot read {source}"), Path(keys).open("rb") as file:
        data = file.read(_LARGEST_JWKS + 1)
    if len(data) > _LARGEST_JWKS:
        raise InvalidInput(f"{source} is too large to be a set of keys.")
    return key_sets.from_jwks(decoding.parse_json(decoding.decode(data, source), source), source)


def examine(
    file: IO[bytes],
    trusted: KeySet,
    platform: str | None,
    *,
    remember: bool,
    asked_at: float | None = None,
    accept_history: bool = False,
) -> Verified:
    """Verify a file and compare it with the heads kept under the label `platform`, if known."""
    start = file.read(parser.START_BYTES)
    if start == archives.START:
        check = partial(archives.check, file, trusted)
    else:
        check = partial(checks.check, parser.members(file, start), trusted)
    if not remember:
        return check(lambda message: None, lambda task: None)
    with SpooledTemporaryFile(_IN_MEMORY) as links, SpooledTemporaryFile(_IN_MEMORY) as tasks:
        verified = check(
            lambda message: links.write(f"{message['hash']}\n".encode()),
            lambda task: tasks.write(endings.line(task)),
        )
        try:
            path = state.head_file(platform or _signer(verified, trusted), verified.terms["id"])
            later = heads.reconcile(
                path, verified.head, links, tasks, asked_at=asked_at, replace=accept_history
            )
        except (ConfigError, OSError) as error:
            log.warning("The head was not compared with earlier ones, or not remembered. %s", error)
            return verified
    return replace(verified, later_head=later)


def _signer(verified: Verified, trusted: KeySet) -> str:
    """Return the label of the platform that signed the transcript.

    Each platform's heads are kept apart, so that none can make another's history look changed.
    """
    kid, known = verified.signature["kid"], key_sets.usable(verified.head["keys"]) | trusted
    line = list(key_sets.lineage(kid, known))
    pinned = (label for label, held in pins.every_platform() if held.keys() & line)
    return next(pinned, f"key-{line[-1]}")
