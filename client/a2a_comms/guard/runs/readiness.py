"""Finds out at the start, and not at a stranger's first message, whether the handler can run."""

import os

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.runs.run import Run
from a2a_comms.guard.sandbox import modes
from a2a_comms.guard.state.sessions import RUN


def require(broker: Broker) -> None:
    for secret in broker.policy.secrets:
        secret.reveal()
    profile = broker.profile(HANDLER)
    if not profile.command:
        return
    modes.expected(profile)
    caller = Caller(broker, broker.sessions.open(HANDLER, RUN).id)
    if not os.access(Run.of_the_handler(caller).plan().command[0], os.X_OK):
        raise GuardError(
            f"The handler's program, {profile.command[0]}, is not found or not executable. "
            f"Check profiles.{HANDLER}.command."
        )
