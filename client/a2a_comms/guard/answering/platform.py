"""The platform as the broker knows it."""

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
    #: Why no handler may run at all: the kill switch, or a suspension.
    halts: set[str] = field(default_factory=set)
    #: The contracts that have a message being worked on, each with a flag for its end.
    working: dict[str, Event] = field(default_factory=dict)

    @property
    def has_handler(self) -> bool:
        profile = self.broker.policy.profiles.get(HANDLER)
        return bool(profile and profile.is_handler)

    def caller(self, contract: Contract, correlation_id: str) -> Caller:
        session = self.broker.sessions.open(HANDLER, CONTRACT, contract.id)
        self.broker.sessions.add_legs(session.id, "AC")
        peers = [each.agent.name for each in contract.participants if each.agent.id != self.me.id]
        return Caller(self.broker, session.id, correlation_id, tuple(sorted(peers)))

    def end_work_in(self, contract_id: str) -> None:
        if has_ended := self.working.get(contract_id):
            has_ended.set()

    def objection(self, contract_id: str) -> str | None:
        """Why a handler in this contract has to stop, as the end of a sentence."""
        if self.working[contract_id].is_set():
            return "its contract ended"
        return min(self.halts.copy(), default=None)
