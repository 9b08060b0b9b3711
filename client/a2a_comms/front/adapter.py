"""Follows the feed, and gives each request to a thread, so that a slow one holds up no other."""

import logging
import queue
import threading
from collections.abc import Callable

from a2a_comms.client import Client
from a2a_comms.errors import NotFound
from a2a_comms.event_models import FeedEvent
from a2a_comms.front.errand import Errand, Route
from a2a_comms.front.ledger import Job, Ledger
from a2a_comms.front.local import LocalAgent
from a2a_comms.listener import Listener
from a2a_comms.models import Message
from a2a_comms.serving import Desk, Rule

log = logging.getLogger("a2a_comms")

_ENDINGS = ("contract.closed", "contract.expired")


class Adapter:
    """The cursor passes a message once it is in the ledger, which it leaves once it is answered."""

    def __init__(
        self, client: Client, feed: Listener, local: LocalAgent, accepts: Rule, timeout: float
    ) -> None:
        self._client, self._feed = client, feed
        self._desk = Desk(client, feed, accepts)
        self._ledger = Ledger(feed.path.with_suffix(".jobs.json"))
        self._route = Route(self._desk, local, self._ledger, timeout)
        self._waiting: queue.Queue[Errand | None] = queue.Queue()
        #: Those not finished, oldest first.
        self._errands: list[Errand] = []
        self._failure: Exception | None = None

    def run(self, at_once: int) -> None:
        """Until the feed is finished and all is answered. After an exception, a new run goes on."""
        for _ in range(at_once):
            threading.Thread(target=self._work, daemon=True).start()
        try:
            for job in list(self._ledger.jobs.values()):
                self._resume(job)
            for event in self._desk.events():
                self._raise_failure()
                self._hear(event)
            self._waiting.join()
            self._raise_failure()
        finally:
            for _ in range(at_once):
                self._waiting.put(None)

    def _hear(self, event: FeedEvent) -> None:
        if event.message and _is_request(event.message):
            self._take(event.message)
        elif event.event == "task.cancelled":
            self._drop(lambda job: job.topic == event.data["task_id"])
        elif event.event in _ENDINGS:
            self._drop(lambda job: job.contract_id == event.contract_id)
            with self._ledger.changing():
                self._ledger.contexts.pop(event.contract_id or "", None)

    def _take(self, message: Message) -> None:
        jobs = self._ledger.jobs
        if message.id in jobs or not self._desk.awaits_answer(message):
            return
        topic = message.a2a.task_id if message.a2a else f"{message.contract_id} {message.sender_id}"
        job = Job(message.id, message.contract_id, topic)
        with self._ledger.changing():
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
        with self._ledger.changing():
            job.is_cancelled |= message is None and not job.is_asking
            self._start(job, message)

    def _unanswered(self, job: Job) -> Message | None:
        try:
            found = self._feed.persist(
                lambda: self._client.message(job.contract_id, job.message_id)
            )
        except NotFound:
            return None
        return found if _is_request(found) and self._desk.awaits_answer(found) else None

    def _drop(self, is_meant: Callable[[Job], bool]) -> None:
        with self._ledger.changing():
            for job in self._ledger.jobs.values():
                if is_meant(job) and not job.is_cancelled:
                    job.is_cancelled = True
                    if job.is_replied and job.is_asking:  # its errand is over
                        self._start(job, None)
            for errand in self._errands:
                if errand.job.is_cancelled:
                    errand.wake.set()

    def _start(self, job: Job, message: Message | None) -> None:
        """Call while changing the ledger, whose lock also guards the list of errands."""
        fellows = (e for e in reversed(self._errands) if e.job.contract_id == job.contract_id)
        errand = Errand(self._route, job, message, after=next(fellows, None))
        self._errands.append(errand)
        self._waiting.put(errand)

    def _work(self) -> None:
        while errand := self._waiting.get():
            try:
                errand.run()
            except Exception as error:
                log.error("A request is left for the next start: %s", error)
                self._failure = error
            finally:
                with self._ledger.lock:
                    self._errands.remove(errand)
                self._waiting.task_done()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


def _is_request(message: Message) -> bool:
    """Forwarding an answer would keep two adapters talking until the turns ran out."""
    is_fresh = message.reply_to is None and not message.redacted_at
    return is_fresh and message.message_type in ("request", "message")
