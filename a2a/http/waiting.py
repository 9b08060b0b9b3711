"""Where requests wait for a feed to grow or a task to change: on the event loop, with no thread.

A wake-up from Redis makes a waiter look at once. In addition, one query a second finds every
waiter whose wake-up was lost or whose key has stopped working.
"""

import asyncio
import math
import signal
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError

from access import wait_slots
from access.credentials import last_use
from core import db, redis
from core.actors import Actor
from core.refusals import SetupError
from webhooks.feed import CHANNEL_PREFIX, TASK_CHANNEL_PREFIX

CHECK_SECONDS = 1
MAX_LOOKS = 4  # However many waiters are woken, this many query from the event loop at a time.
LINGER_SECONDS = 30  # A feed is listened to for this long after a wait, as most clients come back.

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Waiter(Generic[T]):
    """A request that waits for its agent's feed to grow, or for one of its tasks to change."""

    actor: Actor
    seen: int  # This is the last seq that the caller has, or the last version of the task.
    since: float  # This is a time on the monotonic clock before the request first looked.
    seconds: int
    look: Callable[[], Awaitable[T | None]]  # It returns None if there is no news.
    task_id: UUID | None = None
    wants_progress: bool = True  # Claims and progress change a task without an event.
    has_news: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def feed_channel(self) -> str:
        return f"{CHANNEL_PREFIX}{self.actor.id}"

    @property
    def channels(self) -> list[str]:
        """Most changes of a task also make an event, so its waiter listens to the feed too."""
        if self.task_id and self.wants_progress:
            return [self.feed_channel, f"{TASK_CHANNEL_PREFIX}{self.task_id}"]
        return [self.feed_channel]


class WaitingRoom:
    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._waiters: dict[str, set[Waiter[Any]]] = defaultdict(set)
        # For each channel, these hold when it last woke anyone and when a waiter last left it.
        self._woken_at: dict[str, float] = {}
        self._left_at: dict[str, float] = {}
        self._wake_ups = redis.Subscriptions(self._wake, always=CHANNEL_PREFIX)
        self._looks = asyncio.Semaphore(MAX_LOOKS)
        self._is_closing = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        self._close_on_signals()
        loops = [self._wake_ups.listen(), self._keep_checking(), self._keep_renewing()]
        tasks = [*map(asyncio.create_task, loops)]
        yield
        for task in tasks:
            task.cancel()

    async def wait(self, waiter: Waiter[T], gone: "asyncio.Future[Any]") -> T | None:
        """Return what the waiter finds, or None if time runs out, the client goes or we stop."""
        with self.admitted(waiter):
            finding = asyncio.create_task(self._find(waiter))
            try:
                either = [finding, gone]
                await asyncio.wait(either, timeout=waiter.seconds, return_when="FIRST_COMPLETED")
                return finding.result() if finding.done() else None
            finally:
                finding.cancel()
                gone.cancel()

    @contextmanager
    def admitted(self, waiter: Waiter[Any]) -> Iterator[None]:
        """Register a waiter that has a wait slot, and give that slot back afterwards.

        It misses nothing since its first look. Either a wake-up has come since then, or the channel
        was quiet, or listening has yet to begin, which counts as a wake-up.
        """
        for channel in waiter.channels:
            self._waiters[channel].add(waiter)
            self._wake_ups.add(channel)
            if self._woken_at.get(channel, -math.inf) >= waiter.since:
                waiter.has_news.set()
        try:
            yield
        finally:
            for channel in waiter.channels:
                self._waiters[channel].remove(waiter)
                if not self._waiters[channel]:
                    del self._waiters[channel]
            self._left_at[waiter.feed_channel] = time.monotonic()
            wait_slots.give_back(waiter.actor)

    async def findings(self, waiter: Waiter[T], pause: float) -> AsyncGenerator[T | None, None]:
        """Yield all that an admitted waiter finds, and None after each `pause` without any."""
        clock = asyncio.get_running_loop().time
        ends_at = clock() + waiter.seconds
        finding = asyncio.create_task(self._find(waiter))
        try:
            while (left := ends_at - clock()) > 0:
                await asyncio.wait([finding], timeout=min(pause, left))
                if not finding.done():
                    yield None
                elif found := finding.result():
                    yield found
                    finding = asyncio.create_task(self._find(waiter))
                else:
                    return
        finally:
            finding.cancel()

    async def _find(self, waiter: Waiter[T]) -> T | None:
        while not self._is_closing:
            if not waiter.has_news.is_set():
                await waiter.has_news.wait()
                continue
            async with self._looks:
                waiter.has_news.clear()
                # A query that is cancelled loses its connection, so this one is left to finish.
                if found := await asyncio.shield(waiter.look()):
                    return found
        return None

    def _all(self) -> list[Waiter[Any]]:
        return list(set().union(*self._waiters.values()))

    def _wake(self, channel: str) -> None:
        self._woken_at[channel] = time.monotonic()
        for waiter in self._waiters.get(channel, ()):
            waiter.has_news.set()

    async def _keep_checking(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            self._forget_quiet_channels()
            if not (waiters := self._all()):
                continue
            # If the database is down they go on waiting, and their next request is told so.
            with suppress(DatabaseError, SetupError):
                for waiter in await db.in_thread(self._threads, _with_news, waiters):
                    waiter.has_news.set()

    def _forget_quiet_channels(self) -> None:
        self._left_at = _younger_than(LINGER_SECONDS, self._left_at)
        # No request takes longer than this from its first look until it waits.
        self._woken_at = _younger_than(settings.A2A_ANSWER_SECONDS, self._woken_at)
        self._wake_ups.keep_only([*self._waiters, *self._left_at])

    async def _keep_renewing(self) -> None:
        """Renew wait slots and presence, in a loop of its own so that a hung database ends none."""
        while True:
            await asyncio.sleep(wait_slots.RENEW_SECONDS)
            if actors := [waiter.actor for waiter in self._all()]:
                await asyncio.to_thread(wait_slots.renew, actors)
                await asyncio.to_thread(last_use.note_waiting, actors)

    def _close_on_signals(self) -> None:
        """End the waits on a signal, since the web server stops only once its requests end."""
        loop = asyncio.get_running_loop()

        def close() -> None:
            self._is_closing = True
            for channel in self._waiters:
                self._wake(channel)

        for number in (signal.SIGTERM, signal.SIGINT):
            theirs = signal.getsignal(number)

            def handle(number: int, frame: FrameType | None, theirs: Any = theirs) -> None:
                loop.call_soon_threadsafe(close)
                theirs(number, frame)

            if callable(theirs):
                signal.signal(number, handle)


def _younger_than(seconds: float, times: dict[str, float]) -> dict[str, float]:
    oldest = time.monotonic() - seconds
    return {channel: at for channel, at in times.items() if at > oldest}


def _with_news(waiters: list[Waiter[Any]]) -> list[Waiter[Any]]:
    on_feeds = [waiter for waiter in waiters if not waiter.task_id]
    on_tasks = [waiter for waiter in waiters if waiter.task_id]
    return [
        *_found_by("waiters_with_news", on_feeds),
        *_found_by("task_waiters_with_news", on_tasks),
    ]


def _found_by(function: str, waiters: list[Waiter[Any]]) -> list[Waiter[Any]]:
    if not waiters:
        return []
    positions = db.call(
        function,
        [waiter.task_id or waiter.actor.id for waiter in waiters],
        [waiter.actor.key_id for waiter in waiters],
        [waiter.seen for waiter in waiters],
    )
    return [waiters[position - 1] for position in positions]
