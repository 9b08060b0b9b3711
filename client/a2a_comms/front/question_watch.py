"""Takes a question back when the server goes on without its answer, as after a sign-in elsewhere.

The platform then offers the task again, and the loop follows the server's task to its outcome.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from a2a_comms import safe_text
from a2a_comms.front.job_store import Job, JobStore
from a2a_comms.front.local_agent import LocalAgent, LocalAgentError
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.transport.retries import is_final

log = logging.getLogger("a2a_comms")

_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.5, 30


class QuestionWatch:
    def __init__(self, client: Client, local: LocalAgent, store: JobStore) -> None:
        self._client, self._local, self._store = client, local, store
        #: For each open question: when it was first seen, and when to look at its task again.
        self._times: dict[str, tuple[float, float]] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        stopping = threading.Event()

        def watch() -> None:
            while not stopping.wait(_MIN_PAUSE_SECONDS):
                try:
                    self.look()
                except RuntimeError:  # The program closes its clients when it stops.
                    if not stopping.is_set():
                        raise

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def look(self) -> None:
        """Read the tasks that are due. The pause is a tenth of the time that a question is open."""
        with self._store.lock:
            jobs = {job.question_id: job for job in self._store.jobs.values() if job.question_id}
        now = time.monotonic()
        self._times = {id: self._times.get(id, (now, now)) for id in jobs}
        for id, (since, due) in self._times.items():
            if due <= now:
                self._times[id] = since, now + min((now - since) / 10, _MAX_PAUSE_SECONDS)
                self._look_at(jobs[id], id)

    def _look_at(self, job: Job, question_id: str) -> None:
        try:
            if not self._has_gone_on(job, question_id):
                return
            self._client.send(
                job.contract_id,
                {},
                extras={"artifacts": []},
                message_type="update",
                reply_to=job.message_id,
                idempotency_key=f"withdraw-{question_id}",
            )
        except A2AError as error:
            if isinstance(error, LocalAgentError) or not is_final(error):
                return
            cause = safe_text.one_line(error.message)
            log.warning("The question of task %s could not be taken back. %s", job.topic, cause)
        with self._store.changing():
            if job.question_id == question_id:
                job.question_id = None

    def _has_gone_on(self, job: Job, question_id: str) -> bool:
        self._local.refresh(task := self._local.new_task(job.local_task_id))
        with self._store.changing():
            # The caller's answer takes the job out of the store before it reaches the server.
            is_open = job.message_id in self._store.jobs and job.question_id == question_id
            if not is_open or job.is_cancelled or task.is_asking:
                return False
            job.has_gone_on = True
            return True
