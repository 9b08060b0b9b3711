"""Follows the feed, and turns it into work. A plain message is stored before the cursor passes."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from threading import Event

from a2a_comms.agent.behaviour import Behaviour
from a2a_comms.agent.context import LoopContext
from a2a_comms.agent.cursor import Position
from a2a_comms.agent.intake import history
from a2a_comms.agent.intake.invitations import Invitations
from a2a_comms.agent.intake.successors import Successors
from a2a_comms.agent.intake.task_list import TaskList
from a2a_comms.agent.schedule import Schedule
from a2a_comms.agent.store import StoredWork
from a2a_comms.agent.work import Work
from a2a_comms.sdk.errors import Conflict, NotFound
from a2a_comms.sdk.models import Contract, EventPage, FeedEvent, Message

CONTRACT_ENDINGS = {f"contract.{how}" for how in ("closed", "expired", "rejected", "cancelled")}
TASK_ENDINGS = {"task.ended", "task.cancelled"}


class EventReader:
    def __init__(
        self,
        context: LoopContext,
        behaviour: Behaviour,
        successors: Successors,
        schedule: Schedule,
        tasks: TaskList,
        invitations: Invitations,
    ) -> None:
        self._context, self._behaviour, self._schedule = context, behaviour, schedule
        self._successors, self._tasks, self._invitations = successors, tasks, invitations
        self._client, self._feed, self._store = context.client, context.feed, context.store
        #: The last event from before the catch-up, and the contracts that were active then.
        self._backlog_end = 0
        self._active_at_start: dict[str, Contract] = {}
        #: For each contract that was read directly, the last turn read.
        self._read_to: dict[str, int] = {}

    def start(self) -> None:
        """Take up what an earlier run left. A first run reads contracts, not their old events."""
        is_first = self._feed.position.seq is None
        stored = self._store.unfinished()
        latest = self._feed.persist(partial(self._catch_up, stored, read_all=is_first))
        if is_first:
            self._feed.skip_past(latest)

    def read_page(self, stopping: Event) -> None:
        for event in self._feed.poll(self._bridge_gap):
            if stopping.is_set():
                return
            self._feed.persist(partial(self._take_event, event))

    def _bridge_gap(self, lost: Position) -> None:
        self._feed.persist(partial(self._catch_up, [], read_all=True, since=lost.timestamp))

    def _catch_up(
        self, stored: list[StoredWork], *, read_all: bool, since: datetime | None = None
    ) -> EventPage:
        # The feed's end is read first, so that an event up to it is of a contract that the list
        # either has or that has ended. Such events then need no request each.
        latest = self._client.events_page("latest")
        active = {each.id: each for each in self._client.contracts("active")}
        self._backlog_end, self._active_at_start, self._read_to = latest.next, active, {}
        self._context.contracts.clear()
        self._context.contracts.update(active)
        self._invitations.note_change(None)
        self._behaviour.on_catch_up(list(active.values()))
        self._resume([*stored, *(StoredWork(id, at) for at, id in self._behaviour.unfinished())])
        for contract in reversed(active.values()) if read_all else ():
            self._read(contract, since=since)
        self._context.news.tell(None)
        self._tasks.attend()
        self._invitations.list_soon()
        return latest

    def _resume(self, stored: list[StoredWork]) -> None:
        read: dict[str, dict[str, Message]] = {}
        for id, contract_id, task_id, claim, answer in stored:
            if contract_id not in self._active_at_start:
                self._store.forget(id)
            elif task_id and answer is None:
                # The row stays, since it counts the crashes. The list offers the task again.
                with suppress(Conflict, NotFound):
                    self._client.release_task(task_id, claim or "")
            else:
                if contract_id not in read:
                    listed = self._client.messages(contract_id, with_text=False)
                    read[contract_id] = {each.id: each for each in listed}
                message = read[contract_id].get(id)
                if message and answer is not None and not message.redacted_at:
                    self._schedule.add(Work(self._context, message, answer=answer, claim=claim))
                elif message and self._takes(message):
                    self._queue(message)
                elif not (message and message.a2a):  # a task's row may hold its answer
                    self._store.forget(id)

    def _read(self, contract: Contract, after_turn: int = 0, since: datetime | None = None) -> None:
        """Queue the plain messages of a contract that are unanswered and later than `since`."""
        messages = []
        if contract.current_turns and self._successors.serves(contract):
            messages = list(self._client.messages(contract.id, after_turn, with_text=False))
        for message in messages:
            self._behaviour.on_message(message)
        for message in history.unanswered(messages, self._feed.me.id, contract.current_turns):
            if self._takes(message) and not (since and message.created_at <= since):
                self._queue(message)
        last_turn = messages[-1].turn_number if messages else contract.current_turns
        self._read_to[contract.id] = last_turn

    def _take_event(self, event: FeedEvent) -> None:
        is_new = event.seq > self._backlog_end
        if event.message:
            self._behaviour.on_message(event.message)
            self._take_message(event.message, is_new)
            if event.message.task_id:
                self._context.news.tell(event.message.task_id)
            return
        self._behaviour.on_event(event)
        if event.event in CONTRACT_ENDINGS:
            with self._context.changed:
                self._context.contracts.pop(event.contract_id or "", None)
            self._cancel(lambda work: work.message.contract_id == event.contract_id)
            self._invitations.note_change(event.contract_id)
            self._invitations.note_room(event.contract_id)
        elif event.event == "contract.accepted":
            self._invitations.note_change(event.contract_id)
        elif event.event in TASK_ENDINGS:
            self._cancel(lambda work: work.task_id == event.data["task_id"])
            self._store.forget_task(event.data["task_id"])
            self._invitations.note_room()
            self._context.news.tell(event.data["task_id"])
        elif event.event == "message.redacted":
            self._cancel(lambda work: work.key == event.data["message_id"])
        elif event.event == "task.offered" and is_new:
            self._tasks.read_soon()
        elif event.event == "invitation" and is_new:
            self._invitations.list_soon()
        elif event.approval_id:
            self._context.news.tell(event.approval_id)

    def _take_message(self, message: Message, is_new: bool) -> None:
        if message.a2a:
            if is_new:  # the older tasks that are still open came from the list
                self._schedule.add(Work(self._context, message))
        elif self._takes(message):
            if message.turn_number <= self._read_to.get(message.contract_id, 0):
                return
            contract = self._active_at_start.get(message.contract_id)
            if contract and message.turn_number < contract.current_turns:
                self._read(contract, message.turn_number - 1)  # it may be answered already
            elif contract or is_new:
                self._queue(message)

    def _takes(self, message: Message) -> bool:
        return self._behaviour.takes(message, self._feed.me.id)

    def _queue(self, message: Message) -> None:
        self._store.add(message)
        self._schedule.add(Work(self._context, message))

    def _cancel(self, is_meant: Callable[[Work], bool]) -> None:
        for work in self._schedule.cancel(is_meant):
            self._store.forget(work.message.id)
