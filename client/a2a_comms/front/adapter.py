"""Answers through the local server, and ends its tasks when the platform's have ended."""

from collections.abc import Callable, Iterable

from a2a_comms.agent.answers import Answer
from a2a_comms.agent.behaviour import Behaviour, Rule
from a2a_comms.agent.intake.events import CONTRACT_ENDINGS, TASK_ENDINGS
from a2a_comms.agent.work import Work
from a2a_comms.front import cancellations
from a2a_comms.front.forwarding import ForwardedRequest, Limits
from a2a_comms.front.local_agent import LocalAgent
from a2a_comms.front.store import Record, Store
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.models import Contract, FeedEvent, Message


class Adapter(Behaviour):
    """A record lasts until its answer is posted, or after a question until the caller's next."""

    def __init__(
        self, client: Client, local: LocalAgent, store: Store, accepts: Rule, limits: Limits
    ) -> None:
        self._client, self._local, self._store = client, local, store
        self._accepts, self._limits = accepts, limits
        #: The messages that are between `handle` and `on_done`. The store's lock guards this.
        self._in_hand: set[str] = set()

    def admits(self, contract: Contract) -> bool:
        return self._accepts(contract)

    def handle(self, work: Work) -> Answer:
        record = self._record_for(work)
        return ForwardedRequest(self._local, self._store, record, work, self._limits).answer()

    def on_done(self, work: Work, sent: Message | None, refusal: A2AError | None) -> None:
        with self._store.changing():
            self._in_hand.discard(work.message.id)
            if not (record := self._store.records.get(work.message.id)):
                return
            if record.is_asking and sent and not record.is_cancelled:
                record.is_replied = True
                record.question_id = sent.id if sent.task_state == "input_required" else None
                return
        self._remove(record, is_running=record.is_asking or work.answer is None)

    def on_event(self, event: FeedEvent) -> None:
        if event.event in TASK_ENDINGS:
            self._cancel(lambda record: record.topic == event.data["task_id"])
        elif event.event == "message.redacted":
            self._cancel(lambda record: record.message_id == event.data["message_id"])
        elif event.event in CONTRACT_ENDINGS:
            self._cancel(lambda record: record.contract_id == event.contract_id)
            with self._store.changing():
                for context in self._store.contexts.values():
                    context.has_ended |= context.contract_id == event.contract_id
                self._store.trim_contexts()

    def on_catch_up(self, active: list[Contract]) -> None:
        """Look at each task too, since the event of its end may be among those that were missed."""
        ids, store = {each.id for each in active}, self._store
        self._cancel(lambda record: record.is_cancelled or record.contract_id not in ids)
        with store.lock:
            task_ids = {each.task_id for each in store.records.values() if each.task_id}
        ended = set(filter(self._has_ended, task_ids))
        self._cancel(lambda record: record.task_id in ended)
        with store.changing():
            # An older file has a context under its contract's id, even if that is a successor's.
            for each in active:
                if each.continues and each.conversation_id and each.id in store.contexts:
                    store.contexts[each.conversation_id] = store.contexts.pop(each.id)
            for context in store.contexts.values():
                context.has_ended = context.contract_id not in ids
            store.trim_contexts()

    def unfinished(self) -> Iterable[tuple[str, str]]:
        with self._store.lock:
            records = self._store.records.values()
            return [(each.contract_id, each.message_id) for each in records if not each.is_replied]

    def _has_ended(self, task_id: str) -> bool:
        try:
            return self._client.task(task_id).has_ended
        except NotFound:
            return True

    def _record_for(self, work: Work) -> Record:
        message, records = work.message, self._store.records
        topic = work.task_id or f"{message.contract_id} {message.sender_id}"
        with self._store.changing():
            self._in_hand.add(message.id)
            record = records.setdefault(message.id, Record(message.id, message.contract_id, topic))
            if record.is_asking:
                # Its question was taken back or never arrived, so the local task is read again.
                record.question = record.question if record.has_gone_on else None
                record.is_asking, record.is_replied, record.question_id = False, False, None
            asking = (each for each in records.values() if each.is_asking and not each.is_cancelled)
            earlier = next((each for each in asking if each.topic == topic), None)
            if earlier and not record.local_task_id:
                record.local_task_id, record.question = earlier.local_task_id, earlier.question
                record.streamed_runs = earlier.streamed_runs
                del records[earlier.message_id]
        return record

    def _cancel(self, is_meant: Callable[[Record], bool]) -> None:
        """The loop stops the work on a message that is in hand, and `on_done` then removes it."""
        with self._store.changing():
            meant = list(filter(is_meant, self._store.records.values()))
            for record in meant:
                record.is_cancelled = True
            idle = [record for record in meant if record.message_id not in self._in_hand]
        for record in idle:
            self._remove(record, is_running=True)

    def _remove(self, record: Record, *, is_running: bool) -> None:
        if is_running:
            cancellations.cancel(self._local, self._store, record)
        with self._store.changing():
            self._store.records.pop(record.message_id, None)
