"""Decides what becomes of a webhook delivery, and so what its sender is told."""

import sqlite3
import threading
from http import HTTPStatus

from a2a_comms import state
from a2a_comms.cli.relay import handing
from a2a_comms.cli.relay.faults import EventFailed, OutputBroken, OutputFailed
from a2a_comms.cli.relay.ledger import Ledger
from a2a_comms.cli.relay.options import Outputs
from a2a_comms.errors import A2AError, BadDelivery
from a2a_comms.event_models import Event
from a2a_comms.terminal import output
from a2a_comms.verifying import Headers, verify_webhook

# A little less than the platform waits for an answer.
_QUEUE_SECONDS = 8


class Intake:
    """Threads may share it. Deliveries reach the outputs one at a time."""

    def __init__(self, secrets: list[str], outputs: Outputs, tries: int) -> None:
        self._secrets, self._outputs, self._tries = secrets, outputs, tries
        self._set_aside_path = state.folder() / "receive.set-aside.jsonl"
        self._turn = threading.Lock()
        #: Why no more deliveries can be taken, once that is so.
        self.fault: Exception | None = None
        path = state.folder() / "receive.sqlite3"
        try:
            self._ledger = Ledger(path)
        except sqlite3.Error as error:
            raise A2AError(f"Cannot use {path}: {error}.") from None

    def take(self, body: bytes, headers: Headers) -> tuple[HTTPStatus, str]:
        try:
            event = verify_webhook(body, headers, self._secrets)
        except BadDelivery as refusal:
            return HTTPStatus.UNAUTHORIZED, refusal.message
        if not self._turn.acquire(timeout=_QUEUE_SECONDS):
            return HTTPStatus.SERVICE_UNAVAILABLE, "Busy with another delivery."
        try:
            news = [self._offer(event, name) for name in self._outputs]
        except (OutputBroken, OSError) as error:
            self.fault = error
            return HTTPStatus.SERVICE_UNAVAILABLE, "An output is broken."
        except (OutputFailed, sqlite3.Error) as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        finally:
            self._turn.release()
        return HTTPStatus.OK, "Received." if any(news) else "Already received."

    def close(self) -> None:
        """Let the delivery in hand finish, and take no other."""
        if not self._turn.acquire(blocking=False):
            output.note("Finishing the delivery in hand.")
            self._turn.acquire()
        self._ledger.close()

    def _offer(self, event: Event, name: str) -> bool:
        """False if this output has had the event before."""
        done, failures = self._ledger.progress(event.id, name)
        if done:
            return False
        try:
            self._outputs[name](event)
        except EventFailed as failure:
            if failures + 1 < self._tries:
                self._ledger.record(event.id, name, done=False, failures=failures + 1)
                raise
            handing.give_up(event, failure, self._set_aside_path)
        self._ledger.record(event.id, name, done=True)
        return True
