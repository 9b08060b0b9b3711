"""Holds the claim on one task: renews it, carries its reports, and claims again after a lapse."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from uuid import uuid4

from a2a_comms import safe_text
from a2a_comms.agent.usage_total import UsageTotal
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import Conflict, NotFound
from a2a_comms.sdk.models import Message
from a2a_comms.sdk.transport.retries import back_off, is_final

log = logging.getLogger("a2a_comms")

Report = tuple[str | None, float | None]

# A claim that was stored does not say how long its lease is.
_UNKNOWN_LEASE_SECONDS = 30.0


class Lease:
    def __init__(self, client: Client, task_id: str, claim: str | None = None) -> None:
        self._client, self._task_id = client, task_id
        self.claim = claim
        #: Whether the request is no longer ours to answer: it is settled, or another worker has it.
        self.is_lost = False
        #: Whether the last claim was refused because another worker has the task.
        self.is_taken = False
        #: Whether the task waited for its owner at the last renewal.
        self.awaits_owner = False
        #: The task's job, which is known once it has been claimed here.
        self.job_id: str | None = None
        self.usage = UsageTotal()
        self._is_renewed_often = False
        self._seconds, self._renew_at, self._report_at = _UNKNOWN_LEASE_SECONDS, 0.0, 0.0
        #: The idempotency key of a claim that was asked for, while its outcome is unknown.
        self._claim_key: str | None = None
        self._claim_lock, self._changed = threading.RLock(), threading.Condition()
        self._report: Report | None = None
        self._is_closed = self._has_told_notice = False

    def take(self) -> Message | None:
        """Claim the task, and return its oldest unanswered request, or None if it cannot be had."""
        with self._claim_lock:
            return None if self._is_closed else self._claim()

    def keep(
        self,
        request: Message,
        on_change: Callable[[], None],
        report_seconds: Callable[[], float],
    ) -> None:
        """Renew the lease until `close`. `on_change` runs when the claim is replaced or lost."""
        self._request, self._on_change, self._report_seconds = request, on_change, report_seconds
        threading.Thread(target=self._keep, daemon=True).start()

    def report(self, text: str | None, fraction: float | None) -> None:
        """Replace the progress that waits to be sent."""
        with self._changed:
            self._report = text, fraction
            self._changed.notify()

    def add_usage(self, tokens: int | None, cost: Decimal | None) -> None:
        with self._changed:
            self.usage.add(tokens, cost)
            self._changed.notify()

    def send_usage(self) -> None:
        """Send the usage now, if any is unsent. It names no claim, which may have lapsed."""
        if not (usage := self.usage.unsent()):
            return
        try:
            self._client.report_progress(self._task_id, usage=usage)
        except (Conflict, NotFound):
            pass  # the task has ended, or asks its caller
        except A2AError as error:
            if not is_final(error):
                raise
            log.warning("Usage was refused. %s", safe_text.one_line(error.message))
        self.usage.note_sent(usage)

    def renew_often(self) -> None:
        """Renew as often as progress may be sent, which keeps `awaits_owner` up to date."""
        with self._changed:
            self._is_renewed_often = True
            self._renew_at = min(self._renew_at, time.monotonic() + self._renewal_seconds())
            self._changed.notify()

    def renew(self, report: Report = (None, None)) -> None:
        claim, usage, asked_at = self.claim, self.usage.unsent(), time.monotonic()
        try:
            task = self._client.report_progress(self._task_id, *report, claim=claim, usage=usage)
        except (Conflict, NotFound):
            self.recover(claim)
            return
        self.usage.note_sent(usage)
        self.awaits_owner = task.waiting_for == "owner"
        self._renew_at = asked_at + self._renewal_seconds()
        if task.notice and not self._has_told_notice:
            log.warning("Task %s: %s", self._task_id, safe_text.one_line(task.notice))
            self._has_told_notice = True

    def recover(self, lost: str | None) -> None:
        """Replace a claim that the platform no longer knows, or else set `is_lost`."""
        with self._claim_lock:
            if self.claim != lost or self.is_lost or self._is_closed:
                return
            request = self._claim()
            if request and request.id != self._request.id:
                self._give_back()
            self.is_lost = not request or request.id != self._request.id
            self._on_change()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def release(self) -> None:
        """Give the task back. If that fails, the lease lapses by itself."""
        self.close()
        with self._claim_lock, suppress(A2AError):
            with suppress(A2AError):
                self.send_usage()
            if self._claim_key:  # only repeating that request gives the claim that it may have got
                self._claim()
            self._give_back()

    def _claim(self) -> Message | None:
        self._claim_key, asked_at = self._claim_key or str(uuid4()), time.monotonic()
        try:
            granted = self._client.claim_task(self._task_id, idempotency_key=self._claim_key)
        except A2AError as error:
            if not is_final(error):
                raise
            self._claim_key, self.is_taken = None, error.code == "ALREADY_CLAIMED"
            # A repeat is refused in this way if the claim that it first got has lapsed since.
            return self._claim() if error.code == "CLAIM_LOST" else None
        self.claim, self._claim_key, self._seconds = granted.claim, None, granted.lease_seconds
        self._renew_at = asked_at + self._seconds / 3
        self.job_id = granted.task.job_id
        self.usage.raise_to(granted.task.usage)
        return granted.earlier_request or granted.task.request

    def _renewal_seconds(self) -> float:
        return min(
            self._seconds / 3, self._report_seconds() if self._is_renewed_often else math.inf
        )

    def _give_back(self) -> None:
        if self.claim and not self.is_lost:
            with suppress(Conflict, NotFound):
                self._client.release_task(self._task_id, self.claim)

    def _keep(self) -> None:
        failures = 0
        while report := self._next_due():
            is_paced = report != (None, None) or self.usage.unsent()
            try:
                self.renew(report)
                failures, pause = 0, self._report_seconds()
            except A2AError as error:
                failures += 1
                pause = back_off(failures, getattr(error, "retry_after", None))
                self._try_again(report, error, pause)
            except RuntimeError:  # the program has closed its client after the loop's end
                if self._is_closed:
                    return
                raise
            if is_paced:
                self._report_at = time.monotonic() + pause

    def _try_again(self, report: Report, error: A2AError, pause: float) -> None:
        if report == (None, None):
            self._renew_at = time.monotonic() + min(pause, self._seconds / 3)
        elif is_final(error):
            log.warning("Progress was refused. %s", safe_text.one_line(error.message))
        else:
            with self._changed:
                self._report = self._report or report

    def _next_due(self) -> Report | None:
        """Wait until a report or a bare renewal is due. Return None once there is no lease."""
        with self._changed:
            while not (self._is_closed or self.is_lost):
                has_news = self._report or self.usage.unsent()
                now, report_at = time.monotonic(), self._report_at if has_news else math.inf
                if report_at <= now:
                    report, self._report = self._report, None
                    return report or (None, None)
                if self._renew_at <= now:
                    return None, None
                self._changed.wait(min(report_at, self._renew_at) - now)
        return None
