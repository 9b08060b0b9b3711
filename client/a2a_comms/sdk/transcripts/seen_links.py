"""Remembers the unsigned hashes of messages shown, which a transcript must agree with.

A contract's file has a line for each: the turn, the link, and when it was seen.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from uuid import UUID

from a2a_comms.sdk.config import state
from a2a_comms.sdk.errors import HistoryChanged
from a2a_comms.sdk.models import Message

_LINE = re.compile(rb"([1-9][0-9]{0,9}) ([0-9a-f]{64}) ([0-9]+\.[0-9]+)\n")
_LINK_LINE_BYTES = 65


def record(url: str, message: Message) -> None:
    """Remember a message's hash, which covers all earlier turns. A failure here is ignored."""
    with suppress(OSError, ValueError):
        path = _links_file(
            state.head_file(state.platform_label(url), str(UUID(message.contract_id)))
        )
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        sighting = f"{message.turn_number} {message.hash} ".encode()
        with path.open("ab+") as file:
            file.seek(max(file.tell() - 2 * _LINK_LINE_BYTES, 0))
            if sighting not in file.read():
                file.write(sighting + f"{time.time():f}\n".encode())


def require_agreement(head_file: Path, links: IO[bytes], asked_at: float | None) -> None:
    """Raise `HistoryChanged` if `links`, one line for each turn, contradicts a hash seen before.

    A download must also reach every turn that was seen before the time `asked_at`.
    """
    for turn, link, seen_at in _read(_links_file(head_file)):
        links.seek((turn - 1) * _LINK_LINE_BYTES)
        signed = links.readline().strip()
        if signed and signed != link:
            change = f"rewritten: up to turn {turn}, it is not what this client was shown."
        elif not signed and seen_at < (asked_at or 0):
            change = f"cut short: it had shown this client turn {turn}."
        else:
            continue
        raise HistoryChanged(f"The platform signed this, but its history was {change}")


def forget(head_file: Path) -> None:
    _links_file(head_file).unlink(missing_ok=True)


def _links_file(head_file: Path) -> Path:
    return head_file.with_suffix(".seen")


def _read(path: Path) -> Iterator[tuple[int, bytes, float]]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for found in filter(None, map(_LINE.fullmatch, file)):
            yield int(found[1]), found[2], float(found[3])
