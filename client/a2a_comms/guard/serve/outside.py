"""The duties that reach other services. Each waits until the policy names its service."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from a2a_comms.guard.broker import pausing
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.moltbook import composing, heartbeat
from a2a_comms.guard.moltbook.source import Source
from a2a_comms.guard.moltbook.worker import Worker
from a2a_comms.guard.runs.run import check_handler
from a2a_comms.guard.serve.duties import Duty
from a2a_comms.guard.telegram import pairing
from a2a_comms.guard.telegram.bot import Failures
from a2a_comms.guard.telegram.listening import Listener
from a2a_comms.guard.telegram.sending import Sender
from a2a_comms.guard.telegram.shown import Shown
from a2a_comms.sdk.config import private_files
from a2a_comms.terminal import wording

_POLL_SECONDS = 0.25


def start(broker: Broker) -> list[Duty]:
    """Hear what the owner has sent meanwhile, which may be a pause, and return the duties."""
    shown, reported = Shown(broker.database), dict[str, Failures]()
    sender = Sender(broker, shown, Failures(broker, reported))
    listener = Listener(broker, shown, Failures(broker, reported))
    if broker.policy.paired_telegram:
        _alone(broker.policy.places.telegram_lock, listener.catch_up)
    return [
        Duty(lambda broker: sender.run(), _POLL_SECONDS),
        Duty(partial(_listen, listener), _POLL_SECONDS),
        Duty(_work_on_moltbook, _POLL_SECONDS),
        # This has a thread of its own, or a yes could lapse while a handler runs.
        Duty(_take_answers, _POLL_SECONDS),
        Duty(heartbeat.sweep, 60),
    ]


def check(broker: Broker) -> list[str]:
    """Raise unless these duties can start, and return a sentence for each service that is on."""
    pairing.check(broker)
    lines = ["Talking to you in Telegram."] if broker.policy.paired_telegram else []
    if settings := broker.policy.moltbook:
        check_handler(broker, settings.profile)
        Source(broker, settings).service.key()
        lines.append(f"Checking Moltbook every {wording.span(settings.every_minutes * 60)}.")
    if pausing.is_paused(broker):
        lines.append("The handlers are paused until /resume or `a2a guard resume`.")
    return lines


def _work_on_moltbook(broker: Broker) -> None:
    if settings := broker.policy.moltbook:
        _alone(broker.policy.places.moltbook_lock, lambda: Worker(Source(broker, settings)).run())


def _take_answers(broker: Broker) -> None:
    if settings := broker.policy.moltbook:
        composing.take_answers(Source(broker, settings))


def _listen(listener: Listener, broker: Broker) -> None:
    if broker.policy.paired_telegram:
        _alone(broker.policy.places.telegram_lock, listener.run)


def _alone(lock: Path, work: Callable[[], object]) -> None:
    """Do the work unless a command is doing it. The duty then tries again."""
    with suppress(BlockingIOError), private_files.lock(lock, wait=False):
        work()
