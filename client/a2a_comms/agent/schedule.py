"""Decides which work runs next: a contract's in order, and callers in rotation."""

import itertools
from collections import Counter
from collections.abc import Callable

from a2a_comms.agent.context import LoopContext
from a2a_comms.agent.reserve import Reserve
from a2a_comms.agent.work import Work


class Schedule:
    def __init__(self, context: LoopContext, reserve: Reserve, at_once: int) -> None:
        self._changed, self._at_once = context.changed, at_once
        self.reserve = reserve
        self._waiting: dict[str, Work] = {}
        self._running: dict[str, Work] = {}
        #: For each caller, the number of the last start that was theirs.
        self._last_start: dict[str, int] = {}
        self._starts = itertools.count(1)

    @property
    def running(self) -> list[Work]:
        with self._changed:
            return list(self._running.values())

    def add(self, work: Work) -> None:
        """Queue the work, unless it is there. A running task may wait again, for a follow-up."""
        with self._changed:
            if work.task_id or work.key not in self._running:
                self._waiting.setdefault(work.key, work)
                self._changed.notify_all()

    def cancel(self, is_meant: Callable[[Work], bool]) -> list[Work]:
        """Tell running work to stop, and return the waiting work that is dropped."""
        with self._changed:
            for work in filter(is_meant, self._running.values()):
                work.cancel()
            # A stored answer stays, since it may be what ended its task or contract.
            dropped = [e for e in self._waiting.values() if is_meant(e) and e.answer is None]
            for work in dropped:
                del self._waiting[work.key]
            return dropped

    def start(self, work: Work) -> None:
        with self._changed:
            self._running[work.key] = self._waiting.pop(work.key)
            self._last_start[work.message.sender_id] = next(self._starts)
            work.has_place = True

    def finish(self, work: Work) -> None:
        with self._changed:
            del self._running[work.key]
            work.is_finished = True
            self._changed.notify_all()

    def readmit(self) -> None:
        """Give free places to handlers that are back from a wait. They go before new work."""
        with self._changed:
            for work in [each for each in self._running.values() if each.wants_place]:
                is_barred = work.is_exclusive and work.message.contract_id in self._barred()
                if len(self._placed()) < self._at_once and not is_barred:
                    work.has_place, work.wants_place = True, False
                    self._changed.notify_all()

    def choose(self) -> Work | None:
        """Return the work that may start now, if there is any."""
        with self._changed:
            barred, in_hand = self._barred(), [each.message.sender_id for each in self._placed()]
            free = [
                work
                for work in sorted(self._waiting.values(), key=lambda each: each.turn)
                if work.key not in self._running and work.message.contract_id not in barred
            ]
            if finished := next((work for work in free if work.answer is not None), None):
                return finished
            if len(in_hand) >= self._at_once:
                return None
            queued = Counter(work.message.sender_id for work in self._waiting.values())
            callers = {
                id
                for id, count in queued.items()
                if self.reserve.admits(id, in_hand, has_queue=count > 1)
            }
            admitted = [work for work in free if work.message.sender_id in callers]
            self._hold_back(len(admitted) < len(free))
            first_of_each = {work.message.contract_id: work for work in reversed(admitted)}
            return min(first_of_each.values(), key=self._rank, default=None)

    def _rank(self, work: Work) -> tuple[int, float]:
        message = work.message
        return self._last_start.get(message.sender_id, 0), message.created_at.timestamp()

    def _hold_back(self, is_needed: bool) -> None:
        if is_needed and not self.reserve.is_holding_back:
            self._changed.notify_all()
        self.reserve.is_holding_back = is_needed

    def _placed(self) -> list[Work]:
        return [work for work in self._running.values() if work.has_place]

    def _barred(self) -> set[str]:
        return {work.message.contract_id for work in self._placed() if work.is_exclusive}
