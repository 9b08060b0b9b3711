"""The endpoints for requests that a person approves or denies, and the wait for the decision."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import CursorExpired, NoAnswer
from a2a_comms.sdk.feed import FeedReader, events_call
from a2a_comms.sdk.models import Approval, EventPage, Page
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, Plan, endpoint, segment
from a2a_comms.sdk.transport.retries import Outage

T = TypeVar("T")

_WAIT_SECONDS = 30


class ApprovalEndpoints:
    @endpoint
    def request_approval(
        self,
        action: str,
        details: Mapping[str, Any] | str | None = None,
        *,
        expires_in_hours: float | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Approval]:
        """Ask this agent's operators. A string of details is sent as `{"text": ...}`."""
        details = {"text": details} if isinstance(details, str) else details
        return calls.post(
            "/approvals",
            Approval,
            idempotency_key,
            action=action,
            details=details,
            expires_in_hours=expires_in_hours,
        )

    @endpoint
    def approval(self, id: str) -> Call[Approval]:
        return calls.get(_path(id), Approval)

    @endpoint
    def wait_for_approval(self, id: str, *, timeout: float | None = None) -> Plan[Approval]:
        """The request once it is approved, denied or expired, through any outage.

        Raises `NoAnswer` if it is still pending after `timeout` seconds.
        """
        return _decision(id, timeout)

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


def _decision(id: str, timeout: float | None) -> Plan[Approval]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    read = calls.get(_path(id), Approval)
    while True:
        # The feed's position is read before the request, so that no decision falls between them.
        start = yield from _retry_until(events_call("latest"), deadline)
        approval = yield from _retry_until(read, deadline)
        if approval.status != "pending":
            return approval
        left = deadline - time.monotonic()
        if left <= 0:
            raise NoAnswer(f"Nobody has decided in time. Request {approval.id} is still pending.")
        # The feed announces an expiry up to a minute late, so the request is read again as it
        # expires.
        life = (approval.expires_at - datetime.now(UTC)).total_seconds()
        with suppress(CursorExpired):
            yield from _wait_for_event(approval, start, min(left, life) if life > 0 else left)


def _wait_for_event(approval: Approval, start: EventPage, seconds: float) -> Plan[None]:
    reader = FeedReader(start.next, _WAIT_SECONDS, seconds, start.epoch)
    while not reader.is_finished:
        events = yield from reader.next_events()
        if any(event.approval_id == approval.id for event in events):
            return


def _retry_until(call: Call[T], deadline: float) -> Plan[T]:
    outage = Outage()
    while True:
        try:
            result: T = yield replace(call, retried=False)
        except A2AError as error:
            left = deadline - time.monotonic()
            if left <= 0:
                raise
            yield min(outage.pause_after(error), left)
        else:
            outage.end()
            return result
