"""Keeps the last fifth of each of the agent's limits from a caller who could use it all up."""

import logging
import math
import time
from dataclasses import dataclass

from a2a_comms.agent.behaviour import Behaviour
from a2a_comms.agent.context import LoopContext
from a2a_comms.sdk.models import Limits

log = logging.getLogger("a2a_comms")

_MINUTE, _HOUR = 60, 3600
_REFRESH_SECONDS = 15


@dataclass
class _Budget:
    """One limit as it was last read. `cost` is how much of it a handler has lately used."""

    limit: int
    remaining: int
    is_hourly: bool
    least_cost: int
    cost: int

    @property
    def margin(self) -> int:
        """What can still be used before the last fifth."""
        return self.remaining - self.limit // 5


class Reserve:
    """It counts down from the limits as last read, and reads them more often near their end.

    A handler may send messages of its own, so its cost is measured between two readings.
    """

    def __init__(self, context: LoopContext, behaviour: Behaviour) -> None:
        self._context, self._behaviour = context, behaviour
        self._budgets = self._read(context.feed.me.limits)
        self._answered_at = context.store.answered_at()
        self._served_at: dict[str, float] = {}
        self._read_at = time.monotonic()
        #: How many handlers have run since the last reading, and how many may before the next.
        self._unread, self._read_after = 0, 2
        #: Whether it holds back some work that could otherwise start.
        self.is_holding_back = False
        self._has_warned = False

    def admits(self, caller_id: str, in_hand: list[str], *, has_queue: bool) -> bool:
        """`in_hand` has the caller of each running work, which is about to send its answer."""
        if has_queue and self._unread >= self._read_after:
            return self._is_new(caller_id, in_hand, is_hourly=False)  # until the next reading
        for budget in self._budgets.values():
            expected = self._unread * budget.cost + len(in_hand) * budget.least_cost
            has_room = budget.margin > expected
            # Only a queue can use up the minute faster than its caller asks.
            is_exempt = not budget.is_hourly and (self._context.feed.once or not has_queue)
            if has_room or is_exempt or self._is_new(caller_id, in_hand, budget.is_hourly):
                continue
            if budget.is_hourly and not (self._unread or self._has_warned):
                log.warning(
                    "Some requests wait: the hour's last messages are kept for other callers."
                )
                self._has_warned = True
            return False
        return True

    def note(self, caller_id: str, *, was_answered: bool) -> None:
        """Count a handler that has run. Even one with no answer may have sent messages itself."""
        if was_answered:
            self._context.store.note_answered(caller_id)
        with self._context.changed:
            self._unread += 1
            self._served_at[caller_id] = time.time()
            if was_answered:
                self._answered_at[caller_id] = time.time()

    @property
    def is_due(self) -> bool:
        """Whether the limits should be read again."""
        is_old = time.monotonic() > self._read_at + _REFRESH_SECONDS
        if self._unread:
            return is_old or self.is_holding_back or self._unread >= self._read_after
        return is_old and self.is_holding_back

    def attend(self) -> None:
        context, counted = self._context, self._unread
        budgets = self._read(context.feed.persist(context.client.me).limits)
        for name, budget in budgets.items():
            if before := self._budgets.get(name):
                used = before.remaining - budget.remaining
                cost = math.ceil(used / counted) if counted else before.cost
                budget.cost = max(cost, budget.least_cost)
        hourly = [each for each in budgets.values() if each.is_hourly]
        # The next reading comes half way to the nearest last fifth, and at most twice as late.
        steps = [each.margin // (2 * each.cost) for each in budgets.values() if each.margin > 0]
        steps += [2 * self._read_after, *(each.limit // 10 for each in hourly)]
        with context.changed:
            self._budgets, self._read_at = budgets, time.monotonic()
            self._unread -= counted
            self._read_after = max(min(steps), 1)
            self._has_warned &= self.is_holding_back

    def _is_new(self, caller_id: str, in_hand: list[str], is_hourly: bool) -> bool:
        """Whether the caller has had no answer in the hour, or was not served in the minute."""
        times, span = (self._answered_at, _HOUR) if is_hourly else (self._served_at, _MINUTE)
        return caller_id not in in_hand and times.get(caller_id, 0) < time.time() - span

    def _read(self, limits: Limits) -> dict[str, _Budget]:
        behaviour, hour, minute = (
            self._behaviour,
            limits.messages_per_hour,
            limits.requests_per_minute,
        )
        found = {
            "messages": (hour.limit, hour.remaining, 1),
            "requests": (minute.limit, minute.remaining, behaviour.requests_per_answer),
            "replies": (*behaviour.replies_per_hour(), 1),
        }
        return {
            name: _Budget(limit, remaining, name != "requests", least_cost=cost, cost=cost)
            for name, (limit, remaining, cost) in found.items()
            if limit is not None and remaining is not None and limit // 5
        }
