"""Takes a question back when the server goes on without its answer, as after a sign-in elsewhere.

The platform then offers the task again, and the loop follows the server's task to its outcome.
"""

import logging
import time

from a2a_comms import safe_text
from a2a_comms.front.local_agent import LocalAgent, LocalAgentError
from a2a_comms.front.store import Record, Store
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.transport.retries import is_final

log = logging.getLogger("a2a_comms")

_MAX_PAUSE_SECONDS = 30


class QuestionWatch:
    def __init__(self, client: Client, local: LocalAgent, store: Store) -> None:
        self._client, self._local, self._store = client, local, store
        #: For each open question: when it was first seen, and when to look at its task again.
        self._times: dict[str, tuple[float, float]] = {}

    def look(self) -> None:
        """Read the tasks that are due. The pause is a tenth of the time that a question is open."""
        with self._store.lock:
            records = {e.question_id: e for e in self._store.records.values() if e.question_id}
        now = time.monotonic()
        self._times = {id: self._times.get(id, (now, now)) for id in records}
        for id, (since, due) in self._times.items():
            if due <= now:
                self._times[id] = since, now + min((now - since) / 10, _MAX_PAUSE_SECONDS)
                self._look_at(records[id], id)

    def _look_at(self, record: Record, question_id: str) -> None:
        try:
            if not self._has_gone_on(record, question_id):
                return
            self._client.send(
                record.contract_id,
                {},
                extras={"artifacts": []},
                message_type="update",
                reply_to=record.message_id,
                idempotency_key=f"withdraw-{question_id}",
            )
        except A2AError as error:
            if isinstance(error, LocalAgentError) or not is_final(error):
                return
            cause = safe_text.one_line(error.message)
            log.warning("The question of task %s could not be taken back. %s", record.topic, cause)
        with self._store.changing():
            if record.question_id == question_id:
                record.question_id = None

    def _has_gone_on(self, record: Record, question_id: str) -> bool:
        self._local.refresh(task := self._local.new_task(record.local_task_id, record.task_id))
        with self._store.changing():
            # The caller's answer takes the record out of the store before it reaches the server.
            is_open = record.message_id in self._store.records and record.question_id == question_id
            if not is_open or record.is_cancelled or task.is_asking:
                return False
            record.has_gone_on = True
            return True
