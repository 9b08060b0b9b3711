"""Follows the feed, and gives each request to a thread, so that a slow one holds up no other."""

import logging
import queue
import threading
from collections.abc import Callable

from a2a_comms.agent.listener import Listener
from a2a_comms.agent.loop import AgentLoop, Rule
from a2a_comms.front.forwarding import ForwardedRequest, ForwardingContext
from a2a_comms.front.job_store import Job, JobStore
from a2a_comms.front.local_agent import LocalAgent
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.models import FeedEvent, Message

log = logging.getLogger("a2a_comms")

_ENDINGS = ("contract.closed", "contract.expired")


class Adapter:
    """Stores each request as a job before the cursor passes it, and removes it once answered."""

    def __init__(
        self, client: Client, feed: Listener, local: LocalAgent, accepts: Rule, timeout: float
    ) -> None:
        self._client, self._feed = client, feed
        self._loop = AgentLoop(client, feed, accepts)
        self._store = JobStore(feed.path.with_suffix(".jobs.json"))
        self._context = ForwardingContext(self._loop, local, self._store, timeout)
        self._waiting: queue.Queue[ForwardedRequest | None] = queue.Queue()
        #: The unfinished requests, oldest first.
        self._requests: list[ForwardedRequest] = []
        self._failure: Exception | None = None

    def run(self, at_once: int) -> None:
        """Run until the feed ends and all is answered. After an exception, a new run resumes."""
        for _ in range(at_once):
            threading.Thread(target=self._work, daemon=True).start()
        try:
            for job in list(self._store.jobs.values()):
                self._resume(job)
            for event in self._loop.events():
                self._raise_failure()
                self._handle(event)
            self._waiting.join()
            self._raise_failure()
        finally:
            for _ in range(at_once):
                self._waiting.put(None)

    def _handle(self, event: FeedEvent) -> None:
        if event.message and _is_request(event.message):
            self._add_job(event.message)
        elif event.event == "task.cancelled":
            self._cancel_jobs(lambda job: job.topic == event.data["task_id"])
        elif event.event in _ENDINGS:
            self._cancel_jobs(lambda job: job.contract_id == event.contract_id)
            with self._store.changing():
                self._store.contexts.pop(event.contract_id or "", None)

    def _add_job(self, message: Message) -> None:
        jobs = self._store.jobs
        if message.id in jobs or not self._loop.awaits_answer(message):
            return
        topic = message.a2a.task_id if message.a2a else f"{message.contract_id} {message.sender_id}"
        job = Job(message.id, message.contract_id, topic)
        with self._store.changing():
            asking = (j for j in jobs.values() if j.is_asking and not j.is_cancelled)
            if earlier := next((each for each in asking if each.topic == topic), None):
                job.local_task_id, job.question = earlier.local_task_id, earlier.question
                del jobs[earlier.message_id]
            jobs[message.id] = job
            self._start(job, message)

    def _resume(self, job: Job) -> None:
        if job.is_replied and not job.is_cancelled:
            return
        message = None if job.is_cancelled else self._unanswered(job)
        with self._store.changing():
            job.is_cancelled |= message is None and not job.is_asking
            self._start(job, message)

    def _unanswered(self, job: Job) -> Message | None:
        try:
            found = self._feed.persist(
                lambda: self._client.message(job.contract_id, job.message_id)
            )
        except NotFound:
            return None
        return found if _is_request(found) and self._loop.awaits_answer(found) else None

    def _cancel_jobs(self, is_meant: Callable[[Job], bool]) -> None:
        with self._store.changing():
            for job in self._store.jobs.values():
                if is_meant(job) and not job.is_cancelled:
                    job.is_cancelled = True
                    if job.is_replied and job.is_asking:  # no thread is working on it any more
                        self._start(job, None)
            for forwarded in self._requests:
                if forwarded.job.is_cancelled:
                    forwarded.wake.set()

    def _start(self, job: Job, message: Message | None) -> None:
        """Queue a job. Call this inside `changing()`, whose lock also guards `_requests`."""
        earlier = (e for e in reversed(self._requests) if e.job.contract_id == job.contract_id)
        forwarded = ForwardedRequest(self._context, job, message, after=next(earlier, None))
        self._requests.append(forwarded)
        self._waiting.put(forwarded)

    def _work(self) -> None:
        while forwarded := self._waiting.get():
            try:
                forwarded.run()
            except Exception as error:
                log.error("A request is left for the next start: %s", error)
                self._failure = error
            finally:
                with self._store.lock:
                    self._requests.remove(forwarded)
                self._waiting.task_done()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


def _is_request(message: Message) -> bool:
    """Whether to forward. Forwarding an answer would keep two adapters talking to the last turn."""
    is_fresh = message.reply_to is None and not message.redacted_at
    return is_fresh and message.message_type in ("request", "message")
