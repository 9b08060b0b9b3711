"""Checks the owner's own policy, secrets and hooks."""

from collections.abc import Iterator
from pathlib import Path

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.doctor import FAILED, HELD, UNAVAILABLE, Finding, hooks, self_test
from a2a_comms.guard.errors import NoSandbox
from a2a_comms.guard.policy import loading
from a2a_comms.guard.policy.model import HANDLER, Profile
from a2a_comms.guard.runs.run import check_handler
from a2a_comms.guard.sandbox import modes
from a2a_comms.guard.serve import outside
from a2a_comms.protocol.errors import A2AError


def findings(policy_file: Path) -> Iterator[Finding]:
    profile = Profile()
    if not loading.locate(policy_file).exists():
        yield Finding("policy", UNAVAILABLE, "There is none here. `a2a guard init` writes one.")
    else:
        try:
            with Broker.open(policy_file) as broker:
                profile = broker.policy.profiles.get(HANDLER, profile)
                yield Finding("policy", HELD, f"{broker.policy.places.file} is sound.")
                yield from _files_and_hooks(broker)
                if profile.is_handler:
                    yield _handler(broker)
                yield from _services(broker)
        except A2AError as error:
            yield Finding("policy", FAILED, error.message)
    try:
        modes.first_choice(profile)
    except NoSandbox as error:
        yield Finding("sandbox", UNAVAILABLE if profile.model else FAILED, error.message)
    else:
        yield from self_test.findings(profile)


def _handler(broker: Broker) -> Finding:
    try:
        check_handler(broker)
    except A2AError as error:
        return Finding("handler", FAILED, error.message)
    return Finding("handler", HELD, "It has all that it needs to start.")


def _services(broker: Broker) -> Iterator[Finding]:
    """Check what Moltbook and Telegram need on this machine. Neither is called."""
    try:
        if lines := outside.check(broker):
            yield Finding("services", HELD, " ".join(lines))
    except A2AError as error:
        yield Finding("services", FAILED, error.message)


def _files_and_hooks(broker: Broker) -> Iterator[Finding]:
    stop_reason = broker.watchdog.stop_reason()
    yield Finding("files", FAILED if stop_reason else HELD, stop_reason or "None has changed.")
    yield from hooks.findings(broker.policy)
