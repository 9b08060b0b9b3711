"""Streams and blocking sends. They wait on the caller's feed, which hears of every change."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import cast

from django.conf import settings
from django.utils import timezone

from a2a.bridge import objects
from a2a.bridge.bindings import EVENT_STREAM, Binding
from a2a.http import pipeline
from a2a.http.replies import Reply
from a2a.http.waiting import Waiter, WaitingRoom
from access import wait_slots
from contracts.models import OPEN_TASK_STATES, Task, TaskState
from contracts.tasks import snapshots
from contracts.tasks.snapshots import TaskSnapshot
from core import chunks
from core.actors import Actor
from core.chunks import Body
from core.refusals import Code, Refusal

KEEP_ALIVE_SECONDS = 2  # the official SDK gives up after five of silence
IN_PROGRESS = (TaskState.SUBMITTED.value, TaskState.WORKING.value)


class Wait:
    """A blocking send: line feeds, and then the task once it needs its caller or has ended."""

    content_type = "application/json"
    keep_alive = b"\n"
    goes_on_in: tuple[str, ...] = IN_PROGRESS

    def __init__(self, actor: Actor, binding: Binding, history: int | None = None) -> None:
        self.binding, self.history = binding, history
        seconds, leave = settings.A2A_BRIDGE_WAIT_SECONDS, partial(wait_slots.give_back, actor)
        self._waiter = Waiter(actor, seen=-1, seconds=seconds, look=self._look, leave=leave)

    async def respond(self, begin: Callable[[], Awaitable[TaskSnapshot]]) -> Reply:
        """The wait slot is taken before `begin` runs, so that no refusal follows a write."""
        await asyncio.to_thread(wait_slots.take, self._waiter.actor, self._waiter.seconds)
        self.is_over = True
        try:
            self.snapshot = await begin()
            self.is_over = self.snapshot.task.state not in self.goes_on_in
        finally:
            if self.is_over:
                await asyncio.to_thread(self._waiter.leave)
        body = chunks.concatenated(self.opening(), self.closing()) if self.is_over else b""
        live = None if self.is_over else self._body
        return Reply(body, self.content_type, headers={"X-Accel-Buffering": "no"}, live=live)

    def opening(self) -> Body:
        self._keep(self.snapshot)
        return self.keep_alive  # the headers leave only with the first byte of the body

    def read_news(self, actor: Actor, known: Task) -> TaskSnapshot:
        return snapshots.get(actor, known.agent_id, known.id, last=self.history)

    def tell(self, news: TaskSnapshot) -> Body:
        """Once what it gives has been written, `is_over` says whether that was all."""
        self.is_over = news.task.state not in self.goes_on_in
        self._keep(news)
        return self.keep_alive

    def break_off(self, refusal: Refusal) -> bytes:
        """The status has gone out, so the task as it last stood is all that can follow."""
        return self.keep_alive

    def closing(self) -> Body:
        return self.binding.body({"task": objects.task(self.snapshot, self.history)})

    def _keep(self, snapshot: TaskSnapshot) -> None:
        """While it waits, it holds one message in memory."""
        actor = self._waiter.actor
        self.snapshot = (
            snapshot if self.is_over else snapshots.with_history_deferred(actor, snapshot)
        )

    async def _body(self, room: WaitingRoom) -> AsyncGenerator[Body, None]:
        with room.admitted(self._waiter):
            yield self.opening()
            async with aclosing(room.findings(self._waiter, KEEP_ALIVE_SECONDS)) as findings:
                async for found in findings:
                    yield found.pop() if found else self.keep_alive
                    if found is not None and self.is_over:
                        break
                    # A deadline makes no event by itself, so look whether this one has passed.
                    if self.snapshot.expires_at <= timezone.now():
                        self._waiter.has_news.set()
        if closing := self.closing():
            yield closing

    def _look(self) -> list[Body] | None:
        """In a thread. Gives what to write, in a list to take it from, since a finding is kept."""
        actor, known = self._waiter.actor, self.snapshot.task
        try:
            now = snapshots.status(actor, known.id)
            news = None
            if now.is_overdue or (now.state, now.last_turn) != (known.state, known.last_turn):
                news = self.read_news(actor, known)
        except Exception as error:
            refusal = pipeline.refusal_while_waiting(
                actor, error, via="bridge", task_id=str(known.id)
            )
            if refusal.code is Code.UNAVAILABLE:
                self._waiter.seen = -1  # so that it looks again once the database is back
                return None
            self.is_over = True
            return [self.break_off(refusal)]
        self._waiter.seen = now.seq
        return [told] if news and (told := self.tell(news)) else None


class Stream(Wait):
    """The task as it stands, and then each update, until it needs its caller or has ended."""

    content_type = EVENT_STREAM
    keep_alive = b": keep-alive\n\n"
    _needs_final = True

    def opening(self) -> Body:
        frame = self.binding.frame({"task": objects.task(self.snapshot, self.history)})
        self._keep(self.snapshot)
        return frame

    def read_news(self, actor: Actor, known: Task) -> TaskSnapshot:
        return snapshots.get(actor, known.agent_id, known.id, after_turn=known.last_turn)

    def tell(self, news: TaskSnapshot) -> Body:
        self._keep(news)
        pieces = chunks.in_pieces(self._frames(news))
        return pieces if news.earlier else b"".join(pieces)

    def _frames(self, news: TaskSnapshot) -> Iterator[bytes]:
        for state, event in objects.updates(news):
            self.is_over = state not in self.goes_on_in
            yield cast(bytes, self.binding.frame(event, is_final=self.is_over))  # it has no history
            if self.is_over:
                self._needs_final = False
                return

    def _keep(self, snapshot: TaskSnapshot) -> None:
        self.snapshot = replace(snapshot, messages=snapshot.messages[-1:], earlier=None)

    def break_off(self, refusal: Refusal) -> bytes:
        self._needs_final = False
        return self.binding.error_frame(refusal)

    def closing(self) -> Body:
        """0.3 marks a stream's last frame, and only a status can bear the mark."""
        if self.binding.is_legacy and self._needs_final:
            return self.binding.frame(objects.status_update(self.snapshot), is_final=True)
        return b""


class Subscription(Stream):
    goes_on_in = tuple(OPEN_TASK_STATES)
