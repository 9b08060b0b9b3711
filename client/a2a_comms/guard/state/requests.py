"""Requests to the owner. Each is about one exact call, and an approval can be used once."""

import json
import os
import time
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from a2a_comms.guard.checks.tools.calls import Verdict
from a2a_comms.guard.errors import GuardError, only_match
from a2a_comms.guard.policy.model import PLATFORM, TELEGRAM
from a2a_comms.guard.policy.places import Grant
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.grants import Grants
from a2a_comms.guard.state.log import Log
from a2a_comms.guard.state.sessions import Session, Sessions

MAX_OPEN = 5
ESCALATED = "screen.escalated"
QUESTION = "owner.question"

_SELECT = "SELECT * FROM requests LEFT JOIN questions USING (id)"


class Status(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    USED = "used"
    DENIED = "denied"
    #: The request is denied, with the advice to work in the playground.
    PLAYGROUND = "playground"
    EXPIRED = "expired"
    #: Before anybody answered, the request's task ended or its message was redacted.
    WITHDRAWN = "withdrawn"


class Request(NamedTuple):
    id: str
    session: str
    profile: str
    correlation_id: str
    digest: str
    rule: str
    reason: str
    #: What would be done, with secrets redacted.
    summary: str
    path: str | None
    mode: str | None
    created_at: float
    expires_at: float
    status: str
    answered_by: str | None
    #: The id of its approval on the platform, or "" if the request stays local.
    approval_id: str | None
    #: A question may offer these answers.
    options: tuple[str, ...] = ()
    #: The owner's words, once a question is answered.
    answer: str | None = None

    @property
    def is_question(self) -> bool:
        return self.rule == QUESTION

    @property
    def was_approved(self) -> bool:
        """Tell whether the owner said yes, even if the approval has been used since."""
        return self.status in (Status.APPROVED, Status.USED)

    @property
    def grant(self) -> Grant | None:
        return Grant(Path(self.path), self.mode) if self.path and self.mode else None

    @property
    def is_local_only(self) -> bool:
        """Whether only a local answer counts. A service could lie, so none grants a path."""
        return bool(self.path) or self.rule.startswith(("memory.", "watch."))


class Requests:
    def __init__(self, database: Database, log: Log, sessions: Sessions, grants: Grants) -> None:
        self._database, self._log, self._sessions, self._grants = database, log, sessions, grants

    def add(
        self,
        session: Session,
        correlation_id: str,
        digest: str,
        verdict: Verdict,
        summary: str,
        minutes: float,
    ) -> Request:
        id, now = os.urandom(4).hex(), time.time()
        path, mode = map(str, verdict.grant) if verdict.grant else (None, None)
        body = {"id": id, "rule": verdict.rule, "summary": summary, "grant": path}
        with self._database.transaction():
            self._log.append("request.opened", body, session.id, correlation_id)
            self._database.rows(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                *(id, session.id, session.profile, correlation_id, digest, verdict.rule),
                *(verdict.reason, summary, path, mode, now, now + minutes * 60, Status.OPEN),
            )
        return self.get(id)

    def offer(self, id: str, options: list[str]) -> None:
        """Give a question its options, in the transaction that opens it."""
        statement = "INSERT OR IGNORE INTO questions VALUES (?, ?, NULL)"
        self._database.rows(statement, id, json.dumps(options))

    def get(self, id: str) -> Request:
        """Return the one request whose id starts with `id`."""
        start = id.strip().lower()
        found = self._where("id >= ? AND id < ?", start, f"{start}g") if start else []
        return only_match(found, "request", id, "`a2a guard requests` lists them.")

    def find(self, id: str) -> Request | None:
        """Return a request by its whole id, or None if it is so old that it has been deleted."""
        return next(iter(self._where("id = ?", id)), None)

    def all(self) -> list[Request]:
        return self._where("TRUE")

    def open(self) -> list[Request]:
        return self._where("status = 'open'")

    def of(self, session: str) -> list[Request]:
        return self._where("session = ?", session)

    def latest_for(self, session: str, digest: str) -> Request | None:
        """Return the latest request for this call that still counts, or None."""
        condition = "session = ? AND digest = ? AND expires_at > ? "
        condition += "AND status NOT IN ('used', 'withdrawn')"
        return next(reversed(self._where(condition, session, digest, time.time())), None)

    def answer(
        self, id: str, status: Status, by: str, *, always: bool = False, words: str | None = None
    ) -> Request:
        """Settle a request. A question is approved with `words`, which are "yes" by default."""
        self.expire()
        with self._database.transaction(durable=True):
            request = self.get(id)
            if request.status != Status.OPEN:
                state = "denied" if request.status == Status.PLAYGROUND else request.status
                raise GuardError(f"Request {request.id} is already {state}.")
            if always and not request.grant:
                raise GuardError("Only a path can be granted for always. Leave out --always.")
            if status == Status.APPROVED and by in (PLATFORM, TELEGRAM) and request.is_local_only:
                raise GuardError(f"Only `a2a guard approve {request.id}` can allow this.")
            if words is not None and not request.is_question:
                raise GuardError(
                    f"Request {request.id} is no question. Use `a2a guard approve` or `deny`."
                )
            if status == Status.APPROVED and request.is_question:
                request = self._note_words(request, words)
            answered = self._set_status(request, status, by)
            if status == Status.APPROVED and request.grant:
                self._grants.add(request.grant, request.profile, request.session, always=always)
                self.use(answered)
            if status == Status.APPROVED and request.rule == ESCALATED:
                self._sessions.change(request.session, score=0, escalated=False)
        return answered

    def _note_words(self, request: Request, words: str | None) -> Request:
        if words is None and request.options:
            raise GuardError(
                f"This question has options. Use `a2a guard answer {request.id} TEXT`."
            )
        if not (words := "yes" if words is None else words.strip()):
            raise GuardError(f"The answer is empty. `a2a guard deny {request.id}` declines.")
        words = words.encode(errors="replace").decode()
        words = next((e for e in request.options if e.casefold() == words.casefold()), words)
        body = {"id": request.id, "answer": words}
        self._log.append("question.answered", body, request.session, request.correlation_id)
        self._database.rows("UPDATE questions SET answer = ? WHERE id = ?", words, request.id)
        return request._replace(answer=words)

    def use(self, request: Request) -> None:
        self._set_status(request, Status.USED)

    def withdraw(self, correlation_id: str, id: str | None = None) -> None:
        """End the open requests that followed from one message, or only the one with this id."""
        with self._database.transaction():
            for request in self._where("status = 'open' AND correlation_id = ?", correlation_id):
                if id in (None, request.id):
                    self._set_status(request, Status.WITHDRAWN)

    def erase_texts(self, correlation_id: str) -> None:
        """Erase what the settled requests of one message say. An open one must stay readable."""
        statement = """UPDATE requests SET summary = '', reason = ''
            WHERE correlation_id = ? AND status != 'open' RETURNING id"""
        with self._database.transaction():
            for row in self._database.rows(statement, correlation_id):
                self._database.rows("DELETE FROM questions WHERE id = ?", row["id"])

    def expire(self) -> None:
        query = "SELECT * FROM requests WHERE status IN ('open', 'approved') AND expires_at <= ?"
        if self._database.row(query, time.time()):
            with self._database.transaction():
                for row in self._database.rows(query, time.time()):
                    self._set_status(Request(*row), Status.EXPIRED)

    def note_approval(self, id: str, approval_id: str) -> None:
        self._database.rows("UPDATE requests SET approval_id = ? WHERE id = ?", approval_id, id)

    def _set_status(self, request: Request, status: Status, by: str | None = None) -> Request:
        body = {"id": request.id, "rule": request.rule, "by": by}
        with self._database.transaction():
            self._log.append(
                f"request.{status}", body, request.session, request.correlation_id, redact=False
            )
            row = self._database.row(
                "UPDATE requests SET status = ?, answered_by = coalesce(?, answered_by) "
                "WHERE id = ? RETURNING *",
                *(status, by, request.id),
            )
        return Request(*row)._replace(options=request.options, answer=request.answer)

    def _where(self, condition: str, *values: Any) -> list[Request]:
        self.expire()
        rows = self._database.rows(f"{_SELECT} WHERE {condition} ORDER BY requests.rowid", *values)
        return [
            Request(*row)._replace(options=tuple(json.loads(row["options"] or "[]")))
            for row in rows
        ]
