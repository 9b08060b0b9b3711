"""Links that ordinary answers gave. They are unsigned, but a transcript must agree with them.

A contract's file has a line for each: the turn, the link, and when it was seen.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from uuid import UUID

from a2a_comms import state
from a2a_comms.errors import HistoryChanged
from a2a_comms.models import Message

_LINE = re.compile(rb"([1-9][0-9]{0,9}) ([0-9a-f]{64}) ([0-9]+\.[0-9]+)\n")
_LINK_LINE_BYTES = 65


def note(url: str, message: Message) -> None:
    """A link stands for all before it. Failing to note one must not fail what brought it."""
    with suppress(OSError, ValueError):
        path = _beside(state.head_file(state.platform_label(url), str(UUID(message.contract_id))))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        sighting = f"{message.turn_number} {message.hash} ".encode()
        with path.open("ab+") as file:
            file.seek(max(file.tell() - 2 * _LINK_LINE_BYTES, 0))
            if sighting not in file.read():
                file.write(sighting + f"{time.time():f}\n".encode())


def require_agreement(head_file: Path, links: IO[bytes], asked_at: float | None) -> None:
    """`links` has a line for each turn. A download must reach all that was seen before it."""
    for turn, link, seen_at in _read(_beside(head_file)):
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
    _beside(head_file).unlink(missing_ok=True)


def _beside(head_file: Path) -> Path:
    return head_file.with_suffix(".seen")


def _read(path: Path) -> Iterator[tuple[int, bytes, float]]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for found in filter(None, map(_LINE.fullmatch, file)):
            yield int(found[1]), found[2], float(found[3])
