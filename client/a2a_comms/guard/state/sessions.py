"""Sessions: what the guard remembers of one profile in one conversation, host session or `run`."""

import os
import time
from collections.abc import Container
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from a2a_comms.guard.policy.model import Policy
from a2a_comms.guard.state import playgrounds
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.log import Log

CONTRACT, THREAD, HOST, RUN = "contract", "thread", "host", "run"
_WITH_OWN_PLAYGROUND = (CONTRACT, THREAD)
_KEPT_SECONDS = 90 * 86400


class Session(NamedTuple):
    id: str
    profile: str
    kind: str
    #: The id of a conversation's first contract or of a thread's post, or the host's name for it.
    subject: str
    #: A random value in the system prompt, by which the wall recognises a leak of that prompt.
    marker: str
    #: When it started, or was last reset.
    created_at: float
    active_at: float
    ended_at: float | None
    legs: str
    score: int
    escalated: bool
    #: The number of allowed calls since the score last changed.
    calm: int
    denials: int
    #: The fragments of secrets and private texts that were sent, as `Leaked.dumps` writes them.
    leaked: str


class Sessions:
    def __init__(self, database: Database, log: Log, policy: Policy, busy: Container[str]) -> None:
        """`busy` holds the sessions that have a run going, whose time is not up before it ends."""
        self._database, self._log, self._policy, self._busy = database, log, policy, busy

    def open(self, profile: str, kind: str, subject: str = "") -> Session:
        """Return the current session, which starts afresh if its time is up."""
        now = time.time()
        with self._database.transaction():
            last = self._latest(profile, kind, subject)
            if last and not last.ended_at and self._is_over(last, now):
                last = self._expire(last)
            if last and not last.ended_at:
                return self.change(last.id, active_at=now)
            id = os.urandom(8).hex()
            body = {"profile": profile, "kind": kind}
            self._log.append("session.started", body, id, redact=False)
            self._database.rows(
                "INSERT INTO sessions (id, profile, kind, subject, marker, created_at, active_at) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(id, profile, kind, subject, os.urandom(12).hex(), now, now),
            )
            # The host's context, or the lasting playground, still holds what the last one read.
            legs = last.legs if last and kind not in _WITH_OWN_PLAYGROUND else ""
            return self.change(id, legs=legs)

    def get(self, id: str) -> Session:
        return Session(*self._database.row("SELECT * FROM sessions WHERE id = ?", id))

    def find(self, id: str) -> Session | None:
        """Return a session, or None if it ended so long ago that it has been deleted."""
        row = self._database.row("SELECT * FROM sessions WHERE id = ?", id)
        return Session(*row) if row else None

    def change(self, id: str, **fields: Any) -> Session:
        columns = ", ".join(f"{name} = ?" for name in fields)
        statement = f"UPDATE sessions SET {columns} WHERE id = ? RETURNING *"  # noqa: S608
        return Session(*self._database.row(statement, *fields.values(), id))

    def add_legs(self, id: str, legs: str) -> None:
        with self._database.transaction():
            self.change(id, legs="".join(sorted({*self.get(id).legs, *legs})))

    def end(self, session: Session, why: str) -> None:
        with self._database.transaction():
            if self.get(session.id).ended_at:
                return
            self._log.append("session.ended", {"why": why}, session.id, redact=False)
            self.change(session.id, ended_at=time.time())
            self._take_back_rights(session)
        playgrounds.archive(self.home(session))
        if session.kind in _WITH_OWN_PLAYGROUND:
            playgrounds.archive(self.playground(session))

    def pause(self, session: Session) -> None:
        """Keep a session for a successor, with all that restricts it, but without its rights."""
        with self._database.transaction():
            self._log.append("session.paused", {}, session.id, redact=False)
            self._take_back_rights(session)
            for folder in (self.home(session), self.playground(session)):
                playgrounds.remove_if_empty(folder)

    def current_of(self, kind: str, subject: str) -> list[Session]:
        statement = "SELECT * FROM sessions WHERE kind = ? AND subject = ? AND ended_at IS NULL"
        return [Session(*row) for row in self._database.rows(statement, kind, subject)]

    def current(self) -> list[Session]:
        rows = self._database.rows("SELECT * FROM sessions WHERE ended_at IS NULL")
        return [Session(*row) for row in rows]

    def sweep(self) -> None:
        now = time.time()
        for session in self.current():
            if self._has_outlived_ttl(session, now):
                self._expire(session)
        for table, column in (("sessions", "ended_at"), ("requests", "created_at")):
            self._database.rows(f"DELETE FROM {table} WHERE {column} < ?", now - _KEPT_SECONDS)  # noqa: S608
        self._database.rows("DELETE FROM questions WHERE id NOT IN (SELECT id FROM requests)")

    def playground(self, session: Session) -> Path:
        """Return the playground: a conversation's or a thread's own, or else a lasting one."""
        suffix = f".{session.id}" if session.kind in _WITH_OWN_PLAYGROUND else ""
        return self._policy.places.playgrounds / f"{session.profile}{suffix}"

    def home(self, session: Session) -> Path:
        """Return the home folder that the session has under `keep_home`."""
        return self._policy.places.playgrounds / f"{session.profile}.{session.id}.home"

    def _expire(self, session: Session) -> Session:
        """End a host's session, and reset any other, since its playground goes on."""
        with self._database.transaction():
            if session.id in self._busy:
                return session
            if session.kind == HOST:
                self.end(session, "its time was up")
                return self.get(session.id)
            self._log.append("session.reset", {}, session.id, redact=False)
            self._drop_grants_and_media(session)
            playgrounds.archive(self.home(session))
            fresh: dict[str, Any] = {"score": 0, "escalated": False, "calm": 0, "denials": 0}
            # The playground may hold private data, so the legs and the wall's count stay with it.
            if not os.path.lexists(self.playground(session)):
                fresh |= {"legs": "", "leaked": ""}
            return self.change(session.id, created_at=time.time(), **fresh)

    def _drop_grants_and_media(self, session: Session) -> None:
        self._database.rows("DELETE FROM grants WHERE session = ?", session.id)
        self._database.rows("DELETE FROM media WHERE session = ?", session.id)

    def _take_back_rights(self, session: Session) -> None:
        """A denial stays, so that a successor cannot put the same request to the owner again."""
        self._drop_grants_and_media(session)
        self._database.rows(
            "UPDATE requests SET expires_at = min(expires_at, ?) "
            "WHERE session = ? AND status IN ('open', 'approved')",
            *(time.time(), session.id),
        )

    def _latest(self, profile: str, kind: str, subject: str) -> Session | None:
        row = self._database.row(
            "SELECT * FROM sessions WHERE (profile, kind, subject) = (?, ?, ?) "
            "ORDER BY rowid DESC LIMIT 1",
            *(profile, kind, subject),
        )
        return Session(*row) if row else None

    def _has_outlived_ttl(self, session: Session, now: float) -> bool:
        return now - session.created_at >= self._policy.session.ttl_hours * 3600

    def _is_over(self, session: Session, now: float) -> bool:
        if (hour := self._policy.session.daily_reset_hour) is not None:
            local = datetime.fromtimestamp(now)  # noqa: DTZ006 (the hour is on the owner's clock)
            reset = local.replace(hour=hour, minute=0, second=0, microsecond=0)
            if session.created_at < (reset - timedelta(days=reset > local)).timestamp():
                return True
        return self._has_outlived_ttl(session, now)
