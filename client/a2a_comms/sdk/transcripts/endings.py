"""Remembers how a contract's tasks ended, and compares every other transcript with that.

A transcript has only the tasks that its reader may see, so each set of readers has its own file.
That has the readers and the date on its first line, and then each task on a line of its own.
"""

import json
import shutil
import time
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import IO, NamedTuple

from a2a_comms.protocol import transcript_format
from a2a_comms.protocol.transcript_format import Record
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import ConfigError, HistoryChanged


class _Listing(NamedTuple):
    """The ended tasks of one transcript. `lines` stands at the first of them."""

    as_of: datetime
    readers: frozenset[str]
    lines: IO[bytes]


def line(task: Record) -> bytes:
    """Return what is kept of a task: its id, the hash of its ending, and who may see it."""
    sides = [task["caller_id"], *([task["agent_id"]] if task["first_turn"] else [])]
    return " ".join([task["id"], transcript_format.ending_hash(task), *sides]).encode() + b"\n"


def require_agreement(
    head_file: Path, head: Record, lines: IO[bytes], asked_at: float | None
) -> bool:
    """Raise `HistoryChanged` if the earlier of two transcripts has an ending that the later lacks.

    Returns whether this one is the latest of its readers.
    """
    is_latest = True
    for path in _files(head_file):
        with path.open("rb") as file:
            known, seen_at = _read(path, file)
            lines.seek(0)
            new = _Listing(datetime.fromisoformat(head["as_of"]), _readers(head), lines)
            if new.as_of >= known.as_of or seen_at < (asked_at or 0):
                _require_continuation(known, new)
            else:
                _require_continuation(new, known)
                is_latest &= known.readers != new.readers
    return is_latest


def remember(head_file: Path, head: Record, lines: IO[bytes]) -> None:
    readers = sorted(_readers(head))
    label = sha256(" ".join(readers).encode()).hexdigest()[:16]
    first = {"seen_at": time.time(), "as_of": head["as_of"], "tasks_of": readers}
    with private_files.replacing(head_file.with_suffix(f".{label}.tasks")) as file:
        file.write(json.dumps(first).encode() + b"\n")
        lines.seek(0)
        shutil.copyfileobj(lines, file)


def forget(head_file: Path) -> None:
    for path in _files(head_file):
        path.unlink()


def _files(head_file: Path) -> list[Path]:
    return sorted(head_file.parent.glob(f"{head_file.stem}.*.tasks"))


def _readers(head: Record) -> frozenset[str]:
    return frozenset(head["tasks_of"])


def _read(path: Path, file: IO[bytes]) -> tuple[_Listing, float]:
    try:
        first = json.loads(file.readline())
        listing = _Listing(datetime.fromisoformat(first["as_of"]), _readers(first), file)
        return listing, float(first["seen_at"])
    except (KeyError, TypeError, ValueError):
        raise ConfigError(f"{path} is damaged. Delete it to forget those tasks.") from None


def _require_continuation(earlier: _Listing, later: _Listing) -> None:
    # Both are in the order in which the tasks ended, so one pass over each is enough.
    for kept in earlier.lines:
        words = kept.decode(errors="replace").split()
        if later.readers.intersection(words[2:]) and kept not in later.lines:
            raise HistoryChanged(
                f"The platform signed this, but its history was rewritten: task {words[0]} had "
                f"ended by {earlier.as_of.isoformat()}, and that ending no longer stands."
            )
