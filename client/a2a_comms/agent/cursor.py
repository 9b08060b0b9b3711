"""A listener's stored position in the feed, and the file of events that it gave up on."""

import hashlib
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config import private_files, state
from a2a_comms.sdk.errors import CursorUnusable
from a2a_comms.sdk.models import AgentRef, Event, FeedEvent


def set_aside(path: Path, event: Event, reason: str) -> None:
    entry = {"at": datetime.now(UTC).isoformat(), "reason": reason, "event": event.raw}
    private_files.append_line(path, safe_text.as_json(entry))


def cursor_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", tidy := name.strip().lower()):
        raise InvalidInput("A cursor's name is 1 to 63 letters, digits, '_' and '-'.")
    return tidy


class Position(NamedTuple):
    """The position of the last event handled. Without a `seq`, it is the start of the feed."""

    seq: int | None = None
    epoch: str | None = None
    timestamp: datetime | None = None

    def covers(self, event: FeedEvent) -> bool:
        """Whether `event` is at or before this position, by its time as well as its `seq`."""
        if self.seq is None or self.timestamp is None:
            return False
        return event.seq <= self.seq and event.timestamp <= self.timestamp


class CursorInUse(CursorUnusable):
    """Another process holds the cursor."""


class Cursor:
    """One agent's stored position in one platform's feed. One process holds it until `close`."""

    def __init__(self, base_url: str, agent: AgentRef, name: str) -> None:
        owner = hashlib.sha256(f"{base_url} {agent.id}".encode()).hexdigest()[:16]
        label = re.sub(r"[^\w-]", "_", agent.name)
        self.path = state.folder() / f"{label}-{owner}" / f"{name}.json"
        try:
            self._lock = private_files.lock(self.path, wait=False)
        except BlockingIOError:
            raise CursorInUse(
                f"Another process is following {agent.name}'s feed with the cursor '{name}'. "
                "Stop it, or give this one a cursor of another name."
            ) from None
        except OSError as error:
            raise CursorUnusable(f"Cannot lock {self.path}: {error.strerror}.") from None

    def load(self) -> Position | None:
        try:
            stored = json.loads(self.path.read_bytes())
            moment = stored["timestamp"] and datetime.fromisoformat(stored["timestamp"])
            return Position(int(stored["seq"]), stored["epoch"], moment)
        except FileNotFoundError:
            return None
        except (KeyError, TypeError, ValueError):
            raise CursorUnusable(
                f"{self.path} is damaged. Delete it to start again from the oldest event kept."
            ) from None

    def save(self, position: Position) -> None:
        text = json.dumps(position._asdict(), default=datetime.isoformat)
        private_files.replace(self.path, f"{text}\n".encode())

    def close(self) -> None:
        self._lock.close()
