"""The threads that seal and verify the trail, in each worker. Sealing needs only PostgreSQL."""

import logging
import time
from contextlib import suppress
from threading import Event, Thread

from django.conf import settings
from redis import RedisError

from audit.seals import sealing, verification
from audit.seals.heads import Head
from core import background, redis
from core.actors import SYSTEM

log = logging.getLogger(__name__)

STOP_SECONDS = 2
LOOK_SECONDS = 600  # whether a verification is due
VERIFY_SECONDS = 3_600
TURN_KEY = "a2a:audit:verified"
# For each second of verifying: how long to rest as it goes, and to wait before the next time.
REST, SPACING = 3, 100


class SealWorker:
    def __init__(self) -> None:
        self._stopping = Event()
        self._remembered: Head | None = None
        self._sealing = Thread(target=self._keep_sealing, name="sealing", daemon=True)
        self._verifying = Thread(target=self._keep_verifying, name="verifying", daemon=True)

    def start(self) -> None:
        self._sealing.start()
        self._verifying.start()

    def stop(self) -> None:
        self._stopping.set()
        self._sealing.join(STOP_SECONDS)

    terminate = stop

    def _keep_sealing(self) -> None:
        background.run("Sealing", self._seal)
        while not self._stopping.is_set():
            self._stopping.wait(settings.A2A_SEAL_SECONDS)
            background.run("Sealing", self._seal)  # also on the way out

    def _seal(self) -> None:
        self._remembered = sealing.seal_new(self._remembered)

    def _keep_verifying(self) -> None:
        while not self._stopping.wait(LOOK_SECONDS):
            background.run("Verifying", verify_if_due)


def verify_if_due() -> None:
    """One worker an hour takes the turn. It is in Redis, where the database cannot put it off."""
    if not redis.client().set(TURN_KEY, "", nx=True, ex=VERIFY_SECONDS):
        return
    pace = _Pace()
    report = verification.verify(SYSTEM, progress=pace.rest)
    if not report.is_whole:
        log.error("The audit trail is not whole. %s", report.faults[0].message)
    if SPACING * pace.worked > VERIFY_SECONDS:
        with suppress(RedisError):
            redis.client().set(TURN_KEY, "", ex=int(SPACING * pace.worked))


class _Pace:
    """Leaves most of the process's time to webhooks."""

    def __init__(self) -> None:
        self.worked = 0.0
        self._resumed = time.monotonic()

    def rest(self, _checked: int, _total: int) -> None:
        stint = time.monotonic() - self._resumed
        self.worked += stint
        time.sleep(REST * stint)
        self._resumed = time.monotonic()
