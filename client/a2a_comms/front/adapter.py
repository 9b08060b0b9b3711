"""Answers through the local server, and ends its tasks when the platform's have ended."""

from collections.abc import Callable, Iterable

from a2a_comms.agent.answers import Answer
from a2a_comms.agent.behaviour import Behaviour, Rule
from a2a_comms.agent.intake.events import CONTRACT_ENDINGS, TASK_ENDINGS
from a2a_comms.agent.work import Work
from a2a_comms.front.forwarding import ForwardedRequest, Limits
from a2a_comms.front.job_store import Job, JobStore
from a2a_comms.front.local_agent import LocalAgent
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.models import Contract, FeedEvent, Message


class Adapter(Behaviour):
    """A job lasts until its answer is posted, or after a question until the caller's next word."""

    def __init__(self, local: LocalAgent, store: JobStore, accepts: Rule, limits: Limits) -> None:
        self._local, self._store, self._accepts, self._limits = local, store, accepts, limits
        #: The messages that are between `handle` and `on_done`. The store's lock guards this.
        self._in_hand: set[str] = set()

    def on_invitation(self, contract: Contract) -> bool | None:
        return self._accepts(contract) or None

    def handle(self, work: Work) -> Answer:
        job = self._job_for(work)
        return ForwardedRequest(self._local, self._store, job, work, self._limits).answer()

    def on_done(self, work: Work, sent: Message | None, refusal: A2AError | None) -> None:
        with self._store.changing():
            self._in_hand.discard(work.message.id)
            if not (job := self._store.jobs.get(work.message.id)):
                return
            if job.is_asking and sent and not job.is_cancelled:
                job.is_replied = True
                job.question_id = sent.id if sent.task_state == "input_required" else None
                return
        self._remove(job, is_running=job.is_asking or work.answer is None)

    def on_event(self, event: FeedEvent) -> None:
        if event.event in TASK_ENDINGS:
            self._cancel(lambda job: job.topic == event.data["task_id"])
        elif event.event == "message.redacted":
            self._cancel(lambda job: job.message_id == event.data["message_id"])
        elif event.event in CONTRACT_ENDINGS:
            self._cancel(lambda job: job.contract_id == event.contract_id)
            with self._store.changing():
                self._store.contexts.pop(event.contract_id or "", None)

    def on_catch_up(self, active: list[Contract]) -> None:
        ids = {each.id for each in active}
        self._cancel(lambda job: job.is_cancelled or job.contract_id not in ids)
        with self._store.changing():
            for id in self._store.contexts.keys() - ids:
                del self._store.contexts[id]

    def unfinished(self) -> Iterable[tuple[str, str]]:
        with self._store.lock:
            jobs = self._store.jobs.values()
            return [(job.contract_id, job.message_id) for job in jobs if not job.is_replied]

    def _job_for(self, work: Work) -> Job:
        message, jobs = work.message, self._store.jobs
        topic = work.task_id or f"{message.contract_id} {message.sender_id}"
        with self._store.changing():
            self._in_hand.add(message.id)
            job = jobs.setdefault(message.id, Job(message.id, message.contract_id, topic))
            if job.is_asking:
                # Its question was taken back or never arrived, so the local task is read again.
                job.question = job.question if job.has_gone_on else None
                job.is_asking, job.is_replied, job.question_id = False, False, None
            asking = (j for j in jobs.values() if j.is_asking and not j.is_cancelled)
            earlier = next((each for each in asking if each.topic == topic), None)
            if earlier and not job.local_task_id:
                job.local_task_id, job.question = earlier.local_task_id, earlier.question
                job.streamed_runs = earlier.streamed_runs
                del jobs[earlier.message_id]
        return job

    def _cancel(self, is_meant: Callable[[Job], bool]) -> None:
        """The loop stops a job that is in hand, and `on_done` then removes it."""
        with self._store.changing():
            meant = list(filter(is_meant, self._store.jobs.values()))
            for job in meant:
                job.is_cancelled = True
            idle = [job for job in meant if job.message_id not in self._in_hand]
        for job in idle:
            self._remove(job, is_running=True)

    def _remove(self, job: Job, *, is_running: bool) -> None:
        if is_running:
            self._local.abandon(job.local_task_id)
        with self._store.changing():
            self._store.jobs.pop(job.message_id, None)
