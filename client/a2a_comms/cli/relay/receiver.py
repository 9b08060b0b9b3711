"""Decides what becomes of a webhook delivery, and so what its sender is told."""

import sqlite3
import threading
import time
from http import HTTPStatus
from pathlib import Path

from a2a_comms.cli.relay import dispatch
from a2a_comms.cli.relay.errors import EventFailed, OutputBroken, OutputFailed
from a2a_comms.cli.relay.options import Outputs
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config import state
from a2a_comms.sdk.errors import BadDelivery
from a2a_comms.sdk.models import Event
from a2a_comms.sdk.webhook_verification import Headers, verify_webhook
from a2a_comms.terminal import output

# A delivery waits for its turn a little less long than the platform waits for an answer.
_QUEUE_SECONDS = 8
_KEEP_SECONDS = 30 * 24 * 3600
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS progress (
        delivery TEXT, output TEXT, done INTEGER, failures INTEGER, at REAL,
        PRIMARY KEY (delivery, output)
    );
    CREATE INDEX IF NOT EXISTS progress_by_age ON progress (at);
"""


class Receiver:
    """Verifies deliveries and gives them to the outputs, one at a time. Threads may share it."""

    def __init__(self, secrets: list[str], outputs: Outputs, tries: int) -> None:
        self._secrets, self._outputs, self._tries = secrets, outputs, tries
        self._set_aside_path = state.folder() / "receive.set-aside.jsonl"
        self._lock = threading.Lock()
        #: The error that keeps any more deliveries from being taken, if there is one.
        self.fault: Exception | None = None
        path = state.folder() / "receive.sqlite3"
        try:
            self._progress = _Progress(path)
        except sqlite3.Error as error:
            raise A2AError(f"Cannot use {path}: {error}.") from None

    def take(self, body: bytes, headers: Headers) -> tuple[HTTPStatus, str]:
        try:
            event = verify_webhook(body, headers, self._secrets)
        except BadDelivery as refusal:
            return HTTPStatus.UNAUTHORIZED, refusal.message
        if not self._lock.acquire(timeout=_QUEUE_SECONDS):
            return HTTPStatus.SERVICE_UNAVAILABLE, "Busy with another delivery."
        try:
            news = [self._offer(event, name) for name in self._outputs]
        except (OutputBroken, OSError) as error:
            self.fault = error
            return HTTPStatus.SERVICE_UNAVAILABLE, "An output is broken."
        except (OutputFailed, sqlite3.Error) as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        finally:
            self._lock.release()
        return HTTPStatus.OK, "Received." if any(news) else "Already received."

    def close(self) -> None:
        """Let the delivery in hand finish, and take no other."""
        if not self._lock.acquire(blocking=False):
            output.note("Finishing the delivery in hand.")
            self._lock.acquire()
        self._progress.close()

    def _offer(self, event: Event, name: str) -> bool:
        """Give the event to one output. Return False if that output has had it before."""
        done, failures = self._progress.get(event.id, name)
        if done:
            return False
        try:
            self._outputs[name](event)
        except EventFailed as failure:
            if failures + 1 < self._tries:
                self._progress.record(event.id, name, done=False, failures=failures + 1)
                raise
            dispatch.give_up(event, failure, self._set_aside_path)
        self._progress.record(event.id, name, done=True)
        return True


class _Progress:
    """How far each delivery has come with each output, across restarts. It is not thread-safe."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def get(self, delivery: str, output: str) -> tuple[bool, int]:
        """Return whether the output is done with the delivery, and how often it has failed."""
        query = "SELECT done, failures FROM progress WHERE delivery = ? AND output = ?"
        done, failures = self._database.execute(query, (delivery, output)).fetchone() or (0, 0)
        return bool(done), failures

    def record(self, delivery: str, output: str, *, done: bool, failures: int = 0) -> None:
        now = time.time()
        with self._database as transaction:
            transaction.execute("DELETE FROM progress WHERE at < ?", (now - _KEEP_SECONDS,))
            transaction.execute(
                "REPLACE INTO progress VALUES (?, ?, ?, ?, ?)",
                (delivery, output, done, failures, now),
            )

    def close(self) -> None:
        self._database.close()
