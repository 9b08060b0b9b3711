"""Attends to the local server's tasks that no handler follows, in a thread of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from a2a_comms.front import cancellations
from a2a_comms.front.local_agent import LocalAgent
from a2a_comms.front.question_watch import QuestionWatch
from a2a_comms.front.store import Store
from a2a_comms.sdk.client import Client

_PAUSE_SECONDS = 0.5


class Upkeep:
    def __init__(self, client: Client, local: LocalAgent, store: Store) -> None:
        self._local, self._store = local, store
        self._questions = QuestionWatch(client, local, store)

    def attend(self) -> None:
        cancellations.retry(self._local, self._store)
        self._questions.look()

    @contextmanager
    def running(self) -> Iterator[None]:
        stopping = threading.Event()

        def repeat() -> None:
            while not stopping.wait(_PAUSE_SECONDS):
                try:
                    self.attend()
                except RuntimeError:  # The program closes its clients when it stops.
                    if not stopping.is_set():
                        raise

        threading.Thread(target=repeat, daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
