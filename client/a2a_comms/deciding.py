"""Waits on the feed for a person's decision."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from a2a_comms import calls, event_calls
from a2a_comms.errors import A2AError, CursorExpired, NoAnswer
from a2a_comms.event_models import EventPage
from a2a_comms.following import Following
from a2a_comms.models import Approval
from a2a_comms.outages import Outage
from a2a_comms.plans import Plan

T = TypeVar("T")

_WAIT_SECONDS = 30


def decision(id: str, timeout: float | None) -> Plan[Approval]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    look = calls.approval(id)
    while True:
        # The place in the feed is taken first, so a decision is either in the look or after it.
        start = yield from _patiently(event_calls.events("latest", 0, None), deadline)
        approval = yield from _patiently(look, deadline)
        if approval.status != "pending":
            return approval
        left = deadline - time.monotonic()
        if left <= 0:
            raise NoAnswer(f"Nobody has decided in time. Request {approval.id} is still pending.")
        # The sweep announces an expiry up to a minute late, but a look finds it at once.
        life = (approval.expires_at - datetime.now(UTC)).total_seconds()
        with suppress(CursorExpired):
            yield from _event_of(approval, start, min(left, life) if life > 0 else left)


def _event_of(approval: Approval, start: EventPage, seconds: float) -> Plan[None]:
    following = Following(start.next, _WAIT_SECONDS, seconds, start.epoch)
    while call := following.next_call():
        try:
            page = yield call
        except A2AError as error:
            following.failed(error)
        else:
            if any(event.approval_id == approval.id for event in following.take(page)):
                return
        yield following.pause


def _patiently(call: calls.Call[T], deadline: float) -> Plan[T]:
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
