"""Where the client keeps state, and a listener's: its place, and the events that it gave up on."""

import hashlib
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from a2a_comms import private_files, profiles, safe_text
from a2a_comms.errors import CursorUnusable, InvalidInput
from a2a_comms.event_models import Event, FeedEvent
from a2a_comms.models import AgentRef


def folder() -> Path:
    return profiles.location().parent / "state"


def platform_label(url: str) -> str:
    """A file's name for the platform at `url`."""
    readable = re.sub(r"[^a-z0-9]+", "-", url.partition("://")[2])[:60]
    return f"{readable}-{hashlib.sha256(url.encode()).hexdigest()[:16]}"


def head_file(platform: str, contract_id: str) -> Path:
    return folder() / "heads" / platform / f"{contract_id}.head"


def set_aside(path: Path, event: Event, reason: str) -> None:
    entry = {"at": datetime.now(UTC).isoformat(), "reason": reason, "event": event.raw}
    private_files.append_line(path, safe_text.as_json(entry))


def cursor_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", tidy := name.strip().lower()):
        raise InvalidInput("A cursor's name is 1 to 63 letters, digits, '_' and '-'.")
    return tidy


class Place(NamedTuple):
    """The last event handled. Without a `seq`, the start of what is kept."""

    seq: int | None = None
    epoch: str | None = None
    timestamp: datetime | None = None

    def covers(self, event: FeedEvent) -> bool:
        """Whether `event` came before this place, judged without trusting its `seq` alone."""
        if self.seq is None or self.timestamp is None:
            return False
        return event.seq <= self.seq and event.timestamp <= self.timestamp


class CursorInUse(CursorUnusable):
    """Another process holds it."""


class Cursor:
    """One agent's place in its feed at one address, held by one process until `close`."""

    def __init__(self, base_url: str, agent: AgentRef, name: str) -> None:
        owner = hashlib.sha256(f"{base_url} {agent.id}".encode()).hexdigest()[:16]
        label = re.sub(r"[^\w-]", "_", agent.name)
        self.path = folder() / f"{label}-{owner}" / f"{name}.json"
        try:
            self._lock = private_files.lock(self.path, wait=False)
        except BlockingIOError:
            raise CursorInUse(
                f"Another process is following {agent.name}'s feed with the cursor '{name}'. "
                "Stop it, or give this one a cursor of another name."
            ) from None
        except OSError as error:
            raise CursorUnusable(f"Cannot lock {self.path}: {error.strerror}.") from None

    def load(self) -> Place | None:
        try:
            stored = json.loads(self.path.read_bytes())
            moment = stored["timestamp"] and datetime.fromisoformat(stored["timestamp"])
            return Place(int(stored["seq"]), stored["epoch"], moment)
        except FileNotFoundError:
            return None
        except (KeyError, TypeError, ValueError):
            raise CursorUnusable(
                f"{self.path} is damaged. Delete it to start again from the oldest event kept."
            ) from None

    def save(self, place: Place) -> None:
        text = json.dumps(place._asdict(), default=datetime.isoformat)
        private_files.replace(self.path, f"{text}\n".encode())

    def close(self) -> None:
        self._lock.close()
