"""The broker's connection to the platform, and the state that its threads share."""

from dataclasses import dataclass, field
from threading import Event

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.state.sessions import CONTRACT
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.models import Contract, Me


@dataclass
class Platform:
    broker: Broker
    client: Client
    me: Me
    #: The reasons why no handler may run at all: the kill switch, or a suspension.
    halt_reasons: set[str] = field(default_factory=set)
    #: The contracts whose message is being handled. Each event is set when its contract ends.
    working: dict[str, Event] = field(default_factory=dict)

    def caller(self, contract: Contract, correlation_id: str) -> Caller:
        session = self.broker.sessions.open(HANDLER, CONTRACT, contract.id)
        self.broker.sessions.add_legs(session.id, "AC")
        peers = [each.agent.name for each in contract.participants if each.agent.id != self.me.id]
        return Caller(self.broker, session.id, correlation_id, tuple(sorted(peers)))

    def stop_reason(self, contract_id: str) -> str | None:
        """Return why a handler in this contract must stop, as a clause, or None if it may go on."""
        if self.working[contract_id].is_set():
            return "its contract ended"
        return min(self.halt_reasons.copy(), default=None)
