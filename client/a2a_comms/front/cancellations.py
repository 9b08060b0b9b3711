"""Cancels the local server's tasks, and tries again for an hour if the server is unavailable."""

import logging
import time

from a2a_comms import safe_text
from a2a_comms.front.local_agent import LocalAgent, LocalAgentError
from a2a_comms.front.store import Cancellation, Record, Store

log = logging.getLogger("a2a_comms")

_MAX_PAUSE_SECONDS = 30
_GIVE_UP_SECONDS = 3600


def cancel(local: LocalAgent, store: Store, record: Record) -> None:
    if record.local_task_id:
        now = time.time()
        _attempt(local, store, record.local_task_id, Cancellation(record.task_id, now, now))


def retry(local: LocalAgent, store: Store) -> None:
    """Send those that are due. The pause is a tenth of the time so far."""
    with store.lock:
        due = {id: each for id, each in store.cancellations.items() if each.due_at <= time.time()}
    for local_id, cancellation in due.items():
        _attempt(local, store, local_id, cancellation)


def _attempt(local: LocalAgent, store: Store, local_id: str, cancellation: Cancellation) -> None:
    name, waited = safe_text.one_line(local_id), time.time() - cancellation.since
    try:
        local.cancel(local.new_task(local_id, cancellation.task_id))
        log.info("Cancelled the server's task %s.", name)
    except LocalAgentError as fault:
        # A refusal is no fault: the task may have ended, or not be cancellable.
        if fault.will_pass and waited < _GIVE_UP_SECONDS:
            with store.changing():
                cancellation.due_at = time.time() + min(waited / 10, _MAX_PAUSE_SECONDS)
                store.cancellations[local_id] = cancellation
            return
        if fault.will_pass:
            cause = safe_text.one_line(fault.message)
            log.warning("The server's task %s could not be cancelled. %s", name, cause)
    with store.changing():
        store.cancellations.pop(local_id, None)
