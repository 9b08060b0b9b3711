"""The broker's connection to the platform, and the state that its threads share."""

import logging
from dataclasses import dataclass, field
from threading import Lock

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.runs.run import low_disk_reason
from a2a_comms.guard.state import allowances
from a2a_comms.guard.state.sessions import CONTRACT
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.models import Contract, Me

log = logging.getLogger("a2a_comms")

FROZEN, SUSPENDED = "the platform was frozen", "the agent was suspended"


@dataclass
class Platform:
    broker: Broker
    client: Client
    me: Me
    #: The reasons why no handler may run at all: the kill switch, or a suspension.
    halt_reasons: set[str] = field(default_factory=set)
    #: This keeps an approval's answer from being handled before the approval's id is stored.
    approvals_lock: Lock = field(default_factory=Lock)
    #: The ids of approvals that expired before their requests did, and are to be posted again.
    expired_approvals: set[str] = field(default_factory=set)
    _last_obstacle: str | None = None

    def caller(self, contract: Contract, correlation_id: str) -> Caller:
        session = self.broker.sessions.open(HANDLER, CONTRACT, contract.id)
        self.broker.sessions.add_legs(session.id, "AC")
        peers = [each.agent.name for each in contract.participants if each.agent.id != self.me.id]
        return Caller(self.broker, session.id, correlation_id, tuple(sorted(peers)))

    def set_halt(self, why: str, is_on: bool) -> None:
        if is_on != (why in self.halt_reasons):
            self.broker.log.append("halted" if is_on else "resumed", {"why": why}, redact=False)
            log.warning("%s", f"Handlers are stopped: {why}." if is_on else "Handlers run again.")
        (self.halt_reasons.add if is_on else self.halt_reasons.discard)(why)

    def can_start(self) -> bool:
        """Whether a handler may run or a reply be released now. If not, the owner is told once."""
        broker = self.broker
        if self.halt_reasons or broker.stopping.is_set() or not broker.policy.has_handler:
            return False
        obstacle = self._obstacle()
        if obstacle and obstacle != self._last_obstacle:
            broker.notices.tell(f"Messages are waiting. {obstacle}")
        self._last_obstacle = obstacle
        return not obstacle

    def _obstacle(self) -> str | None:
        broker = self.broker
        if change := broker.watchdog.stop_reason():
            return change
        profile = broker.profile(HANDLER)
        if allowances.wait_for(broker.database, HANDLER, "replies", profile.per_hour.replies):
            return f"The limit of {profile.per_hour.replies} replies an hour is reached."
        return low_disk_reason(broker) if profile.command else None
