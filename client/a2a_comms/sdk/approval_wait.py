"""Waits on the feed for a person to decide a request for approval."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.endpoints.approvals import approval_call
from a2a_comms.sdk.endpoints.events import events_call
from a2a_comms.sdk.errors import CursorExpired, NoAnswer
from a2a_comms.sdk.event_models import EventPage
from a2a_comms.sdk.feed import FeedReader
from a2a_comms.sdk.models import Approval
from a2a_comms.sdk.plans import Plan
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.retries import Outage

T = TypeVar("T")

_WAIT_SECONDS = 30


def decision(id: str, timeout: float | None) -> Plan[Approval]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    read = approval_call(id)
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
    while call := reader.next_call():
        try:
            page = yield call
        except A2AError as error:
            reader.failed(error)
        else:
            if any(event.approval_id == approval.id for event in reader.take(page)):
                return
        yield reader.pause


def _retry_until(call: calls.Call[T], deadline: float) -> Plan[T]:
    outage = Outage()
    while True:
        try:
            result: T = yield call
        except A2AError as error:
            left = deadline - time.monotonic()
            if left <= 0:
                raise
            yield min(outage.pause_after(error), left)
        else:
            outage.end()
            return result
