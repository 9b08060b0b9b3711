"""Remembers each contract's latest signed head, and compares every other head with it.

A contract's file has the head on its first line, and then each turn's link on a line of its own.
"""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path
from typing import IO, NoReturn

from a2a_comms.protocol.transcript_format import Record
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import BadTranscript, ConfigError, HistoryChanged
from a2a_comms.sdk.transcripts import endings, seen_links, shapes

_ENDING = ("status", "close_reason", "closed_at", "turns")


def reconcile(
    path: Path,
    head: Record,
    links: IO[bytes],
    tasks: IO[bytes],
    *,
    asked_at: float | None,
    replace: bool,
) -> Record | None:
    """Keep the later of `head` and the stored head, and return the stored one if it is later.

    Raises `HistoryChanged` if they contradict each other. `links` has a line for each turn, and
    `tasks` one for each task that has ended.

    A head that was asked for at the time `asked_at` is later than any seen by then, whatever date
    the platform put on it.
    """
    with private_files.lock(path):
        if replace:
            seen_links.forget(path)
            endings.forget(path)
        seen_links.require_agreement(path, links, asked_at)
        later = _later_head(path, head, links, asked_at) if path.exists() and not replace else None
        if "tasks_of" in head and endings.require_agreement(path, head, tasks, asked_at):
            endings.remember(path, head, tasks)
        if later is None:
            with private_files.replacing(path) as file:
                file.write(json.dumps({"seen_at": time.time(), "head": head}).encode() + b"\n")
                links.seek(0)
                shutil.copyfileobj(links, file)
    return later


def _later_head(
    path: Path, head: Record, links: IO[bytes], asked_at: float | None
) -> Record | None:
    """Compare `head` with the stored one, and return that if it is the later of the two."""
    with path.open("rb") as file:
        known, seen_at = _first_line(path, file)
        is_later = _time(head) >= _time(known) or seen_at < (asked_at or 0)
        earlier, later = (known, head) if is_later else (head, known)
        _require_continuation(earlier, later, _first_difference(file, links))
    return None if is_later else known


def _first_line(path: Path, file: IO[bytes]) -> tuple[Record, float]:
    try:
        stored = json.loads(file.readline())
        version = 2 if "tasks_of" in stored["head"] else 1
        shapes.require(stored["head"], shapes.HEAD[version], ".head")
        return stored["head"], float(stored["seen_at"])
    except (BadTranscript, KeyError, TypeError, ValueError):
        raise ConfigError(f"{path} is damaged. Delete it to forget that contract's head.") from None


def _first_difference(known: IO[bytes], links: IO[bytes]) -> int | None:
    links.seek(0)
    pairs = enumerate(zip(known, links, strict=False), 1)
    return next((turn for turn, (one, other) in pairs if one.strip() != other.strip()), None)


def _require_continuation(earlier: Record, later: Record, differing_turn: int | None) -> None:
    def fail(how: str, what: str) -> NoReturn:
        raise HistoryChanged(
            f"The platform signed this, but its history was {how}: {what} Compared were its heads "
            f"of {earlier['as_of']} and {later['as_of']}."
        )

    if earlier["terms_hash"] != later["terms_hash"]:
        fail("rewritten", "the terms differ.")
    if differing_turn:
        fail("rewritten", f"turn {differing_turn} differs.")
    if later["turns"] < earlier["turns"]:
        fail("cut short", f"it reached turn {earlier['turns']}, and later only {later['turns']}.")
    if any(each["answered_at"] and each not in later["answers"] for each in earlier["answers"]):
        fail("rewritten", "a party's answer to the proposal differs.")
    if earlier["closed_at"] and any(earlier[name] != later[name] for name in _ENDING):
        fail(
            "rewritten", f"the contract was {earlier['status']}, and that ending no longer stands."
        )
    if undone := set(earlier["redacted_turns"]) - set(later["redacted_turns"]):
        fail("rewritten", f"turn {min(undone)} was redacted, and later was not.")


def _time(head: Record) -> datetime:
    return datetime.fromisoformat(head["as_of"])
