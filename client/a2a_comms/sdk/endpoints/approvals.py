"""The endpoints for requests that a person approves or denies, and the wait for the decision."""

import hashlib
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, cast
from uuid import uuid4

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.errors import Conflict, CursorExpired, NoAnswer
from a2a_comms.sdk.feed import FeedReader, events_call
from a2a_comms.sdk.models import Approval, EventPage, Me, Page
from a2a_comms.sdk.transport import calls, handlers, retries
from a2a_comms.sdk.transport.calls import Call, Plan, endpoint, segment
from a2a_comms.sdk.transport.handlers import RunningHandler

_WAIT_SECONDS = 30


class ApprovalEndpoints:
    settings: Settings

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

        handler = None if task_id or detached else handlers.running.get()
        if not (handler and handler.task_id and (yield from _is_of(handler, self.settings))):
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
        is_own = yield from _is_of(handler, self.settings)
        return (yield from _aside(handler, _decision(id, deadline, handler if is_own else None)))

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


def _is_of(handler: RunningHandler, settings: Settings) -> Plan[bool]:
    """Whether a client with these settings acts for the handler's own agent."""
    own = handler.settings
    if (own.base_url, own.credentials) == (settings.base_url, settings.credentials):
        return True
    me: Me = yield calls.get("/me", Me)
    return me.id == handler.agent_id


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

    return (yield from _aside(handler, repeat()))


def _aside(handler: RunningHandler, plan: Plan[Approval]) -> Plan[Approval]:
    """Run a plan while the handler leaves its place to another."""
    handler.leave_place()
    try:
        approval = yield from plan
    except Exception:  # after Ctrl-C, there must be no wait for a place
        yield handler.take_place
        raise
    yield handler.take_place
    return approval


def _decision(id: str, deadline: float, handler: RunningHandler | None = None) -> Plan[Approval]:
    """A `handler` hears from its loop's feed, since an agent may have only so many waits open."""
    read = calls.get(_path(id), Approval)
    while True:
        # The feed's position is read before the request, so that no decision falls between them.
        start = None if handler else (yield from retries.until(events_call("latest"), deadline))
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
        if handler:
            yield from _wait_for_news(approval, handler, seconds)
        elif start:
            with suppress(CursorExpired):
                yield from _wait_for_event(approval, start, seconds)


def _wait_for_news(approval: Approval, handler: RunningHandler, seconds: float) -> Plan[None]:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        # Each wait is short, since asyncio cannot cancel the thread in which it runs.
        if (yield partial(handler.wait_for_decision, approval.id, min(left, 1))):
            return


def _wait_for_event(approval: Approval, start: EventPage, seconds: float) -> Plan[None]:
    reader = FeedReader(start.next, _WAIT_SECONDS, seconds, start.epoch)
    while not reader.is_finished:
        events = yield from reader.next_events()
        if any(event.approval_id == approval.id for event in events):
            return
