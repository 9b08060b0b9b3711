"""Streams and blocking sends, which wait for their task to change."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import cast

from django.conf import settings

from a2a.bridge import objects
from a2a.bridge.bindings import EVENT_STREAM, Binding
from a2a.bridge.files import outgoing
from a2a.http import pipeline
from a2a.http.replies import Reply
from a2a.http.waiting import Waiter, WaitingRoom
from a2a_comms.protocol.a2a.objects import Object
from access import wait_slots
from contracts.models import IN_PROGRESS_STATES, OPEN_TASK_STATES, Task
from contracts.tasks import queries, snapshots
from contracts.tasks.queries import TaskRow
from contracts.tasks.snapshots import TaskSnapshot
from core import chunks, db
from core.actors import Actor
from core.chunks import Body
from core.refusals import Code, Refusal

KEEP_ALIVE_SECONDS = 2  # The official SDK gives up after five seconds of silence.


class BlockingSend:
    """A blocking send. It writes line feeds, then the task once it needs its caller or ends."""

    keep_alive = b"\n"
    waiting_states: tuple[str, ...] = IN_PROGRESS_STATES
    shows_progress = False

    def __init__(self, actor: Actor, binding: Binding, history: int | None = None) -> None:
        self.actor, self.binding, self.history = actor, binding, history
        self._waiter = Waiter[list[Body]](
            actor,
            seen=-1,
            since=time.monotonic(),
            seconds=settings.A2A_BRIDGE_WAIT_SECONDS,
            look=self._look,
            wants_progress=self.shows_progress,
        )

    @property
    def content_type(self) -> str:
        return self.binding.content_type

    async def respond(self, begin: Callable[[], Awaitable[TaskSnapshot]]) -> Reply:
        """Run `begin` and reply. The wait slot is taken first, so no refusal follows a write."""
        await wait_slots.take(self.actor, self._waiter.seconds)
        self.is_over = True
        try:
            self.snapshot = await begin()
            self._waiter.task_id = self.snapshot.task.id
            self.is_over = self.snapshot.task.state not in self.waiting_states
        finally:
            if self.is_over:
                wait_slots.give_back(self.actor)
        body = chunks.concatenated(self.opening(), self.closing()) if self.is_over else b""
        live = None if self.is_over else self._body
        return Reply(body, self.content_type, headers={"X-Accel-Buffering": "no"}, live=live)

    def opening(self) -> Body:
        self._keep(self.snapshot)
        return self.keep_alive  # The server sends the headers only with the body's first byte.

    def has_changed(self, now: TaskRow, known: Task) -> bool:
        return (now.state, now.last_turn) != (known.state, known.last_turn)

    def read_change(self, actor: Actor, known: Task) -> TaskSnapshot:
        return snapshots.get(actor, known.agent_id, known.id, last=self.history)

    def after_step(self, step: TaskSnapshot) -> TaskSnapshot | None:
        """Return what `read_change` would, if the task's one step since the last look tells it."""
        # A reply that was kept in memory may have been redacted since, so it must be read again.
        if self.snapshot.earlier or not all(each.envelope for each in self.snapshot.messages):
            return None
        return replace(step, messages=[*self.snapshot.messages, *step.messages])

    def on_change(self, changed: TaskSnapshot) -> Body:
        """Return what to write for a change. Once that is written, `is_over` says if it was all."""
        self.is_over = changed.task.state not in self.waiting_states
        self._keep(changed)
        return self.keep_alive

    def on_refusal(self, refusal: Refusal) -> bytes:
        """Return no error: the status has been sent, so only the last known task can follow."""
        return self.keep_alive

    def closing(self) -> Body:
        return self._whole_task(self.binding.body)

    def on_unreadable(self, refusal: Refusal) -> bytes:
        """Return what to write in place of an answer whose files cannot be read."""
        return cast(bytes, self.binding.refuse(refusal).body)

    def _whole_task(self, wrap: Callable[[Object], Body]) -> Body:
        show = partial(objects.task, self.actor, self.snapshot, self.history)
        return self._written(self.snapshot, lambda: wrap({"task": show()}))

    def _written(self, snapshot: TaskSnapshot, build: Callable[[], Body]) -> Body:
        """Return what `build` makes of a snapshot. One with files is left for a thread to make."""

        def pieces() -> Iterator[bytes]:
            try:
                body = outgoing.write(self.actor, build)
            except Refusal as refusal:
                self.is_over = True
                body = iter([self.on_unreadable(refusal)])
            yield from body

        return pieces() if outgoing.may_have_files(snapshot) else build()

    def _keep(self, snapshot: TaskSnapshot) -> None:
        """Keep the snapshot, with only one message in memory for as long as the wait goes on."""
        if not self.is_over:
            snapshot = snapshots.with_history_deferred(self.actor, snapshot)
        self.snapshot = snapshot

    async def _body(self, room: WaitingRoom) -> AsyncGenerator[Body, None]:
        with room.admitted(self._waiter):
            yield self.opening()
            if self.is_over:  # The opening's files could not be read.
                return
            async with aclosing(room.findings(self._waiter, KEEP_ALIVE_SECONDS)) as findings:
                async for found in findings:
                    yield found.pop() if found else self.keep_alive
                    if found is not None and self.is_over:
                        break
        if closing := self.closing():
            yield closing

    async def _look(self) -> list[Body] | None:
        """Return what to write, if anything. It is in a list, so that the writer can free it."""
        actor, known = self.actor, self.snapshot.task
        try:
            view = await queries.get(actor, known.id)
            if not self.has_changed(view.task, known):
                body = None
            elif (step := snapshots.step(known, self._waiter.seen, view)) and (
                changed := self.after_step(step)
            ):
                body = self.on_change(changed)
            else:
                body = await db.in_thread(None, self._follow_change, actor, known)
        except Exception as error:
            about = {"via": "bridge", "task_id": str(known.id)}
            refusal = await pipeline.refusal_while_waiting(actor, error, **about)
            if refusal.code is Code.UNAVAILABLE:
                self._waiter.seen = -1  # This makes it look again once the database is back.
                return None
            self.is_over = True
            return [self.on_refusal(refusal)]
        self._waiter.seen = view.task.version
        return [body] if body else None

    def _follow_change(self, actor: Actor, known: Task) -> Body:
        return self.on_change(self.read_change(actor, known))


class Stream(BlockingSend):
    """A stream of the task and then each update, until the task needs its caller or ends."""

    keep_alive = b": keep-alive\n\n"
    shows_progress = True
    is_send = True
    _needs_final = True

    @property
    def content_type(self) -> str:
        return EVENT_STREAM

    def opening(self) -> Body:
        messages = self.snapshot.messages
        is_request_latest = not self.is_over and messages and messages[-1].envelope
        if self.is_send and is_request_latest and self.history is None:
            # Some clients take the agent's last message in this frame for a new one, and would
            # show the question that has just been answered. So the frame has only the request.
            self._keep(self.snapshot)
        frame = self._whole_task(self.binding.frame)
        self._keep(self.snapshot)
        return frame

    def has_changed(self, now: TaskRow, known: Task) -> bool:
        progress = now.progress_at, now.awaits_owner
        return super().has_changed(now, known) or progress != (
            known.progress_at,
            known.awaits_owner,
        )

    def read_change(self, actor: Actor, known: Task) -> TaskSnapshot:
        return snapshots.get(actor, known.agent_id, known.id, after_turn=known.last_turn)

    def after_step(self, step: TaskSnapshot) -> TaskSnapshot:
        return step

    def on_change(self, changed: TaskSnapshot) -> Body:
        known = self.snapshot
        self._keep(changed if changed.messages else replace(changed, messages=known.messages))
        frames = self._frames(changed, known.task)
        is_long = outgoing.may_have_files(changed)
        return self._written(changed, lambda: frames if is_long else b"".join(frames))

    def _frames(self, changed: TaskSnapshot, known: Task) -> Iterator[bytes]:
        for state, event in objects.updates(self.actor, changed, known, is_send=self.is_send):
            self.is_over = state not in self.waiting_states
            # An update has no history, so its frame is never made lazily.
            yield cast(bytes, self.binding.frame(event, is_final=self.is_over))
            if self.is_over:
                self._needs_final = False
                return

    def _keep(self, snapshot: TaskSnapshot) -> None:
        self.snapshot = replace(snapshot, messages=snapshot.messages[-1:], earlier=None)

    def on_refusal(self, refusal: Refusal) -> bytes:
        self._needs_final = False
        return self.binding.error_frame(refusal)

    def on_unreadable(self, refusal: Refusal) -> bytes:
        return self.on_refusal(refusal)

    def closing(self) -> Body:
        """End a 0.3 stream with a status, the only kind of frame that can be marked as final."""
        if not (self.binding.is_legacy and self._needs_final):
            return b""
        update = partial(objects.status_update, self.actor, self.snapshot)
        return self._written(self.snapshot, lambda: self.binding.frame(update(), is_final=True))


class Subscription(Stream):
    is_send = False
    waiting_states = tuple(OPEN_TASK_STATES)
