"""What goes wrong in a drill, and when. Nothing here repairs anything."""

import random
import signal
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil
from redis import RedisError

from tests.drill import small_disk, wire
from tests.drill.waiting import wait_for
from tests.support.instance import has_ended

# Each fault that kills, and a word from its target's command line.
KILLS = {
    "kill web": "granian",
    "kill worker": "a2a.server.worker",
    "kill redis": "redis.sock",
    "kill postgresql": "bin/postgres",
}
# Each fault that strikes a responder in the middle of a task, and its signal.
SIGNALS = {
    "kill responder": signal.SIGKILL,
    "stall responder": signal.SIGSTOP,
    "interrupt responder": signal.SIGINT,
}
FILL_DISK = "fill disk"
KINDS = (*KILLS, *SIGNALS, "empty redis", FILL_DISK, "cut connections")


@dataclass(frozen=True)
class Fault:
    after_writes: int
    kind: str
    seed: float


def plan(seed, writes, count, kinds):
    """Every kind has its turn before any comes again. The last writes follow the last fault."""
    dice = random.Random(f"{seed} faults")
    order = []
    while len(order) < count:
        order += dice.sample(kinds, len(kinds))
    moments = sorted(dice.randrange(max(int(writes * 0.95), 1)) for _ in range(count))
    return [Fault(*pair, dice.random()) for pair in zip(moments, order, strict=False)]


class Saboteur:
    def __init__(self, instance, relay, responders, disk):
        self._instance, self._relay, self._disk = instance, relay, disk
        self._responders = responders

    def strike(self, fault):
        dice = random.Random(fault.seed)
        if fault.kind in KILLS:
            self._kill(self._once_running(KILLS[fault.kind]), with_children=dice.random() < 0.5)
        elif fault.kind in SIGNALS:
            self._responders.strike(SIGNALS[fault.kind])
        elif fault.kind == FILL_DISK:
            self._fill_disk(dice)
        elif fault.kind == "empty redis":
            wait_for(self._instance, "restarts of Redis", lambda: not self._empty_redis())
        else:
            self._relay.cut(dice.choices([wire.BEFORE_ANSWER, wire.AFTER_REQUEST], k=16))

    def _once_running(self, word):
        """Only ever a process that this drill's launcher started."""
        while not (target := self._instance.running_child(word)):
            wait_for(self._instance, "restarts", lambda: not self._instance.running_child(word))
        return target

    def _kill(self, target, with_children):
        with suppress(psutil.NoSuchProcess):
            for process in [target, *(target.children(recursive=True) if with_children else ())]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        wait_for(self._instance, "killed processes", lambda: not has_ended(target))

    def _fill_disk(self, dice):
        """A process dies meanwhile too, so the launcher must restart it with no space left."""
        with small_disk.full(self._disk):
            time.sleep(dice.uniform(0.5, 2))
            if target := self._instance.running_child(dice.choice(list(KILLS.values()))):
                self._kill(target, with_children=True)
            time.sleep(dice.uniform(1.5, 3))

    def _empty_redis(self):
        with suppress(RedisError), self._instance.redis as client:
            return client.flushall()
        return False
