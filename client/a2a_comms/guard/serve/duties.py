"""The periodic duties of `a2a guard serve`. A daily one is stored under its function's name."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.guard.answering import continuing
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.claims import verification
from a2a_comms.guard.files import outbox
from a2a_comms.guard.memory import compaction
from a2a_comms.guard.sandbox import folders
from a2a_comms.guard.state import playgrounds
from a2a_comms.guard.state.log import BrokenLog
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
        Duty(prune_log, _DAY),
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
    broker.sessions.sweep()
    continuing.sweep(broker)
    playgrounds.sweep(places.playgrounds)
    for parent in (places.state / "runs", places.playgrounds / folders.PARENT):
        playgrounds.sweep_scratch(parent)
    outbox.sweep(broker)


def prune_log(broker: Broker) -> None:
    if days := broker.policy.log.keep_days:
        try:
            broker.log.prune(datetime.now(UTC) - timedelta(days=days))
        except BrokenLog as error:
            broker.notices.tell(f"The log was not pruned. {error.message}", at_once=True)


def announce_head(broker: Broker) -> None:
    """Send the owner the log's head. Kept elsewhere, it shows when the log has been rewritten."""
    broker.notices.tell(f"The log's head is {broker.log.head()}", at_once=True, routine=True)
