"""Looks at the owner's own policy, secrets and hooks."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from a2a_comms.errors import A2AError
from a2a_comms.guard.broker import readiness
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.doctor import FAILED, HELD, UNAVAILABLE, Finding, trial
from a2a_comms.guard.errors import NoSandbox
from a2a_comms.guard.policy import loading
from a2a_comms.guard.policy.model import HANDLER, Profile
from a2a_comms.guard.policy.places import HOOK_SETTINGS, Places
from a2a_comms.guard.sandbox import modes


def findings(policy_file: Path) -> Iterator[Finding]:
    profile = Profile()
    if not loading.locate(policy_file).exists():
        yield Finding("policy", UNAVAILABLE, "There is none here. `a2a guard init` writes one.")
    else:
        try:
            with Broker.open(policy_file) as broker:
                profile = broker.policy.profiles.get(HANDLER, profile)
                yield Finding("policy", HELD, f"{broker.policy.places.file} is sound.")
                yield _hooks(broker.policy.places)
                if profile.is_handler:
                    yield _handler(broker)
        except A2AError as error:
            yield Finding("policy", FAILED, error.message)
    try:
        modes.first_choice(profile)
    except NoSandbox as error:
        yield Finding("sandbox", UNAVAILABLE if profile.model else FAILED, error.message)
    else:
        yield from trial.findings(profile)


def _handler(broker: Broker) -> Finding:
    try:
        readiness.require(broker)
    except A2AError as error:
        return Finding("handler", FAILED, error.message)
    return Finding("handler", HELD, "It has all that it needs to start.")


def _hooks(places: Places) -> Finding:
    for folder in (places.home, places.folder, Path.cwd()):
        for file in (folder / name for name in HOOK_SETTINGS):
            with suppress(OSError):
                if any(word in file.read_bytes() for word in (b"a2a-hook", b"a2a-guard")):
                    return Finding("hooks", HELD, f"{file} names the guard.")
    return Finding(
        "hooks",
        UNAVAILABLE,
        "Neither Claude Code nor OpenClaw runs `a2a-hook`, so your own agent is not guarded.",
    )
