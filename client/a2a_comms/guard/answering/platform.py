"""The broker's connection to the platform, and the state that its threads share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock

from a2a_comms.agent.work import Work
from a2a_comms.guard.answering import continuing, execution
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.state.sessions import CONTRACT
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.models import Contract, Me

log = logging.getLogger("a2a_comms")

FROZEN, SUSPENDED = "the platform was frozen", "the agent was suspended"
_POLL_SECONDS = 0.05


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
    #: For each conversation, the work whose handler runs, and then those that wait for it.
    _queues: dict[str, list[Work]] = field(default_factory=dict)
    _queues_lock: Lock = field(default_factory=Lock)

    def caller(self, contract: Contract, correlation_id: str, work: Work | None = None) -> Caller:
        conversation = continuing.conversation_of(self.broker, self.client, contract)
        session = self.broker.sessions.open(HANDLER, CONTRACT, conversation)
        self.broker.sessions.add_legs(session.id, "AC")
        peers = [each.agent.name for each in contract.participants if each.agent.id != self.me.id]
        names = tuple(sorted(peers))
        return Caller(self.broker, session.id, correlation_id, names, contract.id, work)

    @contextmanager
    def alone_in_conversation(self, work: Work) -> Iterator[None]:
        """Wait until no other handler runs in the conversation, whose contracts may overlap.

        Otherwise a run with a new grant could pass data, through the playground, to one that has
        opened a connection before the session was supervised.
        """
        conversation = continuing.conversation_of(self.broker, self.client, work.contract)
        with self._queues_lock:
            (queue := self._queues.setdefault(conversation, [])).append(work)
        try:
            if queue[0] is not work:
                # The run ahead may be waiting for its owner, and then needs a place to go on.
                with work.aside():
                    while queue[0] is not work:
                        work.wait(_POLL_SECONDS)
            yield
        finally:
            with self._queues_lock:
                queue.remove(work)
                if not queue:
                    del self._queues[conversation]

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
        obstacle = execution.obstacle(broker, HANDLER) or execution.reply_limit(broker, HANDLER)
        if obstacle and obstacle != self._last_obstacle:
            broker.notices.tell(f"Messages are waiting. {obstacle}")
        self._last_obstacle = obstacle
        return not obstacle
