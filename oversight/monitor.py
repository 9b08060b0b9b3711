"""The thread in each worker that checks both stores and sends alerts. It can do without Redis.

An outage is only what a running worker saw, so a stop of the whole instance is none.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Event, Thread
from typing import cast

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from redis import RedisError

from core import background, db, redis
from core.refusals import SetupError
from oversight import alerts
from oversight.models import Outage

CHECK_SECONDS = 1
SHORTEST_OUTAGE_SECONDS = 2  # a connection that is lost and made again is none
STOP_SECONDS = 2
# An outage of PostgreSQL cannot be stored there while it lasts, and the worker may be restarted.
UNRECORDED_KEY = "a2a:outage:postgresql"


@dataclass
class Store:
    name: Outage.Store
    ask: Callable[[], object]
    # Each span is the first and the last Unix time at which the store was seen to be down.
    current: tuple[float, float] | None = None
    unrecorded: dict[float, float] = field(default_factory=dict)

    def check(self) -> None:
        asked_at, started = time.time(), time.monotonic()
        try:
            self.ask()
            # A store that hangs may answer in the end, long after requests have given up.
            is_down = time.monotonic() - started > settings.A2A_ANSWER_SECONDS
        except (DatabaseError, RedisError, SetupError):
            is_down = True
        if is_down:
            self.note(self.current[0] if self.current else asked_at, time.time())
        else:
            self.current = None

    def note(self, began: float, last_seen: float) -> None:
        self.current = began, last_seen
        if last_seen - began >= SHORTEST_OUTAGE_SECONDS:
            self.unrecorded[began] = last_seen

    def record(self) -> None:
        for span in list(self.unrecorded.items()):
            times = (datetime.fromtimestamp(each, UTC) for each in span)
            db.call("record_outage", self.name.value, *times)
            del self.unrecorded[span[0]]


class Monitor:
    def __init__(self) -> None:
        self._stopping = Event()
        self._thread = Thread(target=self._run, name="monitor", daemon=True)
        self._postgresql = Store(Outage.Store.POSTGRESQL, _ask_postgresql)
        self._redis = Store(Outage.Store.REDIS, redis.check)
        self._alert_at = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(STOP_SECONDS)

    terminate = stop

    def _run(self) -> None:
        background.run("Monitoring", self._take_over)
        while not self._stopping.wait(CHECK_SECONDS):
            background.run("Monitoring", self._look)

    def _take_over(self) -> None:
        if left := redis.client().get(UNRECORDED_KEY):
            self._postgresql.note(*json.loads(cast(bytes, left)))

    def _look(self) -> None:
        self._postgresql.check()
        self._redis.check()
        if span := self._postgresql.current:
            if self._postgresql.unrecorded:
                with suppress(RedisError):
                    redis.client().set(UNRECORDED_KEY, json.dumps(span), ex=alerts.NEWS)
            return
        if self._postgresql.unrecorded:
            self._postgresql.record()
            with suppress(RedisError):
                redis.client().delete(UNRECORDED_KEY)
        self._redis.record()
        if time.monotonic() >= self._alert_at:
            self._alert_at = time.monotonic() + settings.A2A_ALERT_SECONDS
            if self._redis.current is None:
                alerts.end_outages()
            alerts.send_news()


def _ask_postgresql() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SHOW transaction_read_only")
        if cursor.fetchone()[0] == "on":
            raise DatabaseError("PostgreSQL is read-only.")
