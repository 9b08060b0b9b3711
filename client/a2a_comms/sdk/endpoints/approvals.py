"""The endpoints for requests that a person approves or denies, and the wait for the decision."""

import hashlib
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast
from uuid import uuid4

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.errors import Conflict, CursorExpired, NoAnswer
from a2a_comms.sdk.feed import FeedReader, events_call
from a2a_comms.sdk.lineage import Lineage
from a2a_comms.sdk.models import Approval, EventPage, Page
from a2a_comms.sdk.transport import calls, handlers, retries
from a2a_comms.sdk.transport.calls import Call, Plan, endpoint, segment
from a2a_comms.sdk.transport.handlers import RunningHandler, Watch

_WAIT_SECONDS = 30


class ApprovalEndpoints:
    settings: Settings
    _lineage: Lineage

    @endpoint
    def request_approval(
        self,
        action: str,
        details: Mapping[str, Any] | str | None = None,
        *,
        kind: str | None = None,
        options: Iterable[str] | None = None,
        task_id: str | None = None,
        claim: str | None = None,
        detached: bool = False,
        expires_in_hours: float | None = None,
        idempotency_key: str | None = None,
    ) -> Plan[Approval]:
        """Ask this agent's operators. A string of details is sent as `{"text": ...}`.

        The `kind` "question" wants words in place of yes or no, and `options` offers some. A
        request ends with its task. Inside a handler that is the handler's task, unless `detached`.
        """
        fields = {
            "action": action,
            "details": {"text": details} if isinstance(details, str) else details,
            "kind": kind,
            "options": options if options is None or isinstance(options, str) else list(options),
            "expires_in_hours": expires_in_hours,
        }

        def post(task_id: str | None, claim: str | None, key: str | None) -> Call[Approval]:
            return calls.post("/approvals", Approval, key, **fields, task_id=task_id, claim=claim)

        is_free = task_id or detached
        handler = None if is_free else (yield from self._lineage.own_handler(self.settings))
        if not (handler and handler.task_id):
            return cast(Approval, (yield post(task_id, claim, idempotency_key)))
        while True:
            claim = handler.claim
            try:
                key = _key_for(claim, idempotency_key or str(uuid4()))
                return (yield from _request_in(handler, post(handler.task_id, claim, key)))
            except Conflict as refusal:
                if refusal.code != "CLAIM_LOST":
                    raise
                yield handler.renew_claim
                if handler.is_cancelled or handler.claim == claim:
                    raise

    @endpoint
    def approval(self, id: str) -> Call[Approval]:
        return calls.get(_path(id), Approval)

    @endpoint
    def wait_for_approval(self, id: str, *, timeout: float | None = None) -> Plan[Approval]:
        """The request once it is approved, denied or expired, through any outage.

        Raises `NoAnswer` if it is still pending after `timeout` seconds. A handler gives up
        its place while it waits.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        if not (handler := handlers.running.get()):
            return (yield from _decision(id, deadline))
        if not (yield from self._lineage.own_handler(self.settings)):
            return (yield from handlers.aside(handler, _decision(id, deadline)))
        with handler.watching([calls.lowercase(id)]) as watch:
            return (yield from handlers.aside(handler, _decision(id, deadline, watch)))

    @endpoint
    def approvals_page(
        self,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Approval]]:
        return calls.get_page(
            "/approvals", Approval, status=status, id_prefix=id_prefix, page=page, per_page=per_page
        )

    @endpoint
    def approve(self, id: str) -> Call[Approval]:
        """Raises `Forbidden` on A2A Comms, where only a person decides."""
        return calls.action(f"{_path(id)}/approve", Approval)

    @endpoint
    def deny(self, id: str) -> Call[Approval]:
        """Raises `Forbidden` on A2A Comms, where only a person decides."""
        return calls.action(f"{_path(id)}/deny", Approval)


def _path(id: str) -> str:
    return f"/approvals/{segment(id, 'approval id')}"


def _key_for(claim: str | None, key: str) -> str:
    """Give each claim a key of its own, since what was asked under an earlier one has expired."""
    return hashlib.sha256(f"{claim} {key}".encode()).hexdigest()


def _request_in(handler: RunningHandler, request: Call[Approval]) -> Plan[Approval]:
    """Make a handler's request. If it must wait, as for the hourly limit, others run meanwhile."""
    try:
        return cast(Approval, (yield replace(request, retried=False)))
    except A2AError as error:
        if not retries.will_pass(error):
            raise

    def repeat() -> Plan[Approval]:
        return cast(Approval, (yield request))

    return (yield from handlers.aside(handler, repeat()))


def _decision(id: str, deadline: float, watch: Watch | None = None) -> Plan[Approval]:
    """A handler can `watch` its loop's feed, since an agent may have only so many waits open."""
    read, handler = calls.get(_path(id), Approval), handlers.running.get()
    while True:
        watch = None if handler and handler.is_finished else watch
        # The feed's position is read before the request, so that no decision falls between them.
        start = None if watch else (yield from retries.until(events_call("latest"), deadline))
        approval = yield from retries.until(read, deadline)
        if approval.status != "pending":
            return approval
        left = deadline - time.monotonic()
        if left <= 0 or (handler and handler.is_cancelled):
            raise NoAnswer(f"Nobody has decided in time. Request {approval.id} is still pending.")
        # The feed announces an expiry up to a minute late, so the request is read again as it
        # expires.
        life = (approval.expires_at - datetime.now(UTC)).total_seconds()
        seconds = min(left, life) if life > 0 else left
        if watch:
            yield from handlers.wait_for_news(watch, seconds)
        elif start:
            with suppress(CursorExpired):
                yield from _wait_for_event(approval, start, seconds)


def _wait_for_event(approval: Approval, start: EventPage, seconds: float) -> Plan[None]:
    reader = FeedReader(start.next, _WAIT_SECONDS, seconds, start.epoch)
    while not reader.is_finished:
        events = yield from reader.next_events()
        if any(event.approval_id == approval.id for event in events):
            return
