"""The periodic duties of `a2a guard serve`. A daily one is stored under its function's name."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.guard.answering import continuing
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.claims import verification
from a2a_comms.guard.memory import compaction
from a2a_comms.guard.state import playgrounds
from a2a_comms.guard.watchdog import watchdog

log = logging.getLogger("a2a_comms")

_DAY = 86400


class Duty(NamedTuple):
    """Work that `serve` runs in a thread of its own, every so many seconds.

    A duty with a loop of its own must leave it when `broker.stopping` is set.
    """

    perform: Callable[[Broker], None]
    seconds: float


def periodic() -> list[Duty]:
    return [
        Duty(check_files, watchdog.POLL_SECONDS),
        Duty(sweep, 60),
        Duty(announce_head, _DAY),
        Duty(compaction.compact_daily, _DAY),
        Duty(verification.sample_daily, _DAY),
    ]


def check_files(broker: Broker) -> None:
    """Check the watched files, and print each change once, whichever process found it first."""
    if (reason := broker.watchdog.stop_reason()) and broker.watchdog.is_unreported_to("the owner"):
        log.warning("%s", safe_text.one_line(reason))


def sweep(broker: Broker) -> None:
    places = broker.policy.places
    broker.requests.expire()
    broker.sessions.sweep(set(broker.busy))
    continuing.sweep(broker)
    playgrounds.sweep(places.playgrounds)
    for scratch in (places.state / "runs").glob("[0-9]*-*"):
        with suppress(PermissionError):
            try:
                os.kill(int(scratch.name.partition("-")[0]), 0)
            except ProcessLookupError:
                playgrounds.remove(scratch)


def announce_head(broker: Broker) -> None:
    """Send the owner the log's head. Kept elsewhere, it shows when the log has been rewritten."""
    broker.notices.tell(f"The log's head is {broker.log.head()}", at_once=True, routine=True)
