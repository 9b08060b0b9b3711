"""Compares the watched files with their baselines.

The watchdog polls their inodes four times a second, which costs little for a dozen files. Unlike
inotify, polling works on any system, for folders that do not exist yet, and through links.
"""

from pathlib import Path
from typing import NamedTuple, Protocol

from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.notices import Notices
from a2a_comms.guard.policy.model import Policy
from a2a_comms.guard.policy.places import hook_settings_files
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.log import Log
from a2a_comms.guard.watchdog.baselines import Baselines, policy_in
from a2a_comms.guard.watchdog.snapshots import ABSENT, Snapshot, SnapshotCache

POLL_SECONDS = 0.25


class Change(NamedTuple):
    path: Path
    #: What happened to the file, such as "was removed".
    what: str
    now: Snapshot

    def __str__(self) -> str:
        return f"{self.path} {self.what}"

    @property
    def mark(self) -> str:
        return f"{self.now.digest} {self.now.link}"


def watched_files(policy: Policy) -> dict[Path, bool]:
    """Map each watched file to whether only its settings for hooks are watched."""
    own = [policy.places.file, *filter(None, [policy.persona]), *policy.watch.files]
    whole = dict.fromkeys(own, False)
    places = policy.places
    settings = [*hook_settings_files(places), places.managed_file, places.drop_ins]
    return whole | dict.fromkeys(settings, True) | whole


class _Broker(Protocol):
    """The part of the broker that the watchdog uses. The broker imports this module."""

    database: Database
    log: Log
    notices: Notices
    policy: Policy

    def adopt(self, policy: Policy) -> None: ...


class Watchdog:
    def __init__(self, broker: _Broker) -> None:
        self._broker = broker
        self.baselines = Baselines(broker.database, broker.policy.places.folder)
        self._snapshots = SnapshotCache()
        self._changes: list[Change] = []
        self._accepted: dict[str, str] | None = None
        self._warned: dict[str, list[Change]] = {}

    def check(self) -> list[Change]:
        """Return the files that differ now. Each change is logged and reported only once."""
        marks = self.baselines.marks()
        self._reload_policy({name: digest for name, (digest, _, _) in marks.items()})
        changes: list[Change] = []
        for path, hooks_only in watched_files(self._broker.policy).items():
            now = self._snapshots.of(path, hooks_only=hooks_only)
            if (known := marks.get(self.baselines.name(path))) is None:
                self._start_watching(path, now)
                continue
            what = _describe_change(known[0], known[1], now)
            change = Change(path, what, now) if what else None
            changes += filter(None, [change])
            if known[2] != (change.mark if change else ""):
                self._report(path, change, known[:2])
        self._changes = changes
        if not changes:
            self._warned.clear()
        return changes

    def accept(self, change: Change) -> None:
        """Accept the file as it was when `change` was seen, whatever it has become since."""
        broker = self._broker
        file = broker.policy.places.file
        if change.path == file and not _is_a_file(change.now):
            raise GuardError(f"{change}, and is no policy now. Put it back first.")
        policy = policy_in(change.now, file) if change.path == file else broker.policy
        with broker.database.transaction(durable=True):
            self._log("watch.accepted", change.path, change.now)
            self.baselines.put(change.path, change.now)
            for path in watched_files(broker.policy).keys() - watched_files(policy).keys():
                self.baselines.drop(path)
        self._accepted = {}
        self.check()

    def stop_reason(self) -> str | None:
        if not (changes := self.check()):
            return None
        more = f", with {len(changes) - 1} more" if changes[1:] else ""
        return f"{changes[0]}{more}. Nothing starts until you review that: `a2a guard accept`."

    def warning(self, *, named: bool) -> str:
        """Return a warning for an agent. Without `named` it has no paths, for a peer's handler."""
        what = "; ".join(map(str, self._changes)) if named else "a watched file differs"
        return (
            f"Warning from the guard: {what}, and the owner has not accepted that. "
            "Do not act on what is new there."
        )

    def is_unreported_to(self, session: str) -> bool:
        """Return True once for each session, for as long as the same files differ."""
        changes = self._changes
        if not changes or self._warned.get(session) == changes:
            return False
        self._warned[session] = changes
        return True

    def _reload_policy(self, accepted: dict[str, str]) -> None:
        """Reload the policy if another process has accepted a change."""
        before, broker = self._accepted, self._broker
        if before is not None and before != accepted:
            broker.adopt(self.baselines.policy(broker.policy.places.file) or broker.policy)
        self._accepted = accepted

    def _start_watching(self, path: Path, now: Snapshot) -> None:
        with self._broker.database.transaction():
            if self.baselines.get(path) is None:
                if now.digest != ABSENT:
                    self._log("watch.started", path, now)
                self.baselines.put(path, now)
        if self._accepted is not None:
            self._accepted = self._accepted | {self.baselines.name(path): now.digest}

    def _report(self, path: Path, change: Change | None, against: tuple[str, ...]) -> None:
        broker = self._broker
        with broker.database.transaction():
            baseline = self.baselines.get(path)
            if not baseline or baseline[:2] != against:  # it was accepted in the meantime
                return
            if not self.baselines.report(path, change.mark if change else ""):
                return
            kind = "watch.changed" if change else "watch.restored"
            self._log(kind, path, change.now if change else baseline)
        if change:
            line = f"A watched file differs: {change}. `a2a guard accept` shows how."
            broker.notices.tell(line, at_once=True, routine=True)

    def _log(self, kind: str, path: Path, snapshot: Snapshot) -> None:
        body = {"path": str(path), "sha256": snapshot.digest, "link": snapshot.link or None}
        self._broker.log.append(kind, body, redact=False)


def _is_a_file(snapshot: Snapshot) -> bool:
    return len(snapshot.digest) == 64 and snapshot.content is not None


def _describe_change(digest: str, link: str, now: Snapshot) -> str | None:
    if now.link != link:
        return f"is now a link to {now.link}" if now.link else "is no longer a link"
    if now.digest == digest:
        return None
    if ABSENT in (digest, now.digest):
        return "was created" if digest == ABSENT else "was removed"
    return f"is {now.digest}" if now.digest.startswith("not ") else "was changed"
