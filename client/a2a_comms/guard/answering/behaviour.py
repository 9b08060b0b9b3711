"""What the agent loop does for the guard: each of its hooks leads to the part that it concerns."""

from contextlib import suppress
from dataclasses import asdict

from a2a_comms.agent.answers import Answer
from a2a_comms.agent.behaviour import Behaviour
from a2a_comms.agent.intake.events import CONTRACT_ENDINGS, TASK_ENDINGS
from a2a_comms.agent.work import Work
from a2a_comms.guard.answering import approvals, continuing, inbox, invitations, redaction, stages
from a2a_comms.guard.answering.platform import FROZEN, SUSPENDED, Platform
from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.state import allowances
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import BadResponse, NotFound, Refused, Unreachable
from a2a_comms.sdk.models import Contract, FeedEvent, Message


class GuardBehaviour(Behaviour):
    takes_answers = True
    stop_seconds = 5
    requests_per_answer = 3  # A run reads the contract and its last turns first.

    def __init__(self, platform: Platform) -> None:
        self._platform, self._broker = platform, platform.broker

    def serves(self, contract: Contract) -> bool:
        """Leave out its own delegations, where only the result counts, for the run that waits."""
        is_delegation = contract.ends_with_task_id and contract.proposer_id == self._platform.me.id
        return self._broker.policy.has_handler and not is_delegation

    def takes(self, message: Message, own_id: str) -> bool:
        """Also take a plain message of any type whose reply is under way, so that none is lost."""
        if super().takes(message, own_id):
            return True
        is_begun = (message.contract_id, message.id) in self.unfinished()
        return is_begun and not message.redacted_at

    def can_start(self) -> bool:
        return self._platform.can_start()

    def replies_per_hour(self) -> tuple[int, int] | tuple[None, None]:
        if not self._broker.policy.has_handler:
            return None, None
        limit = self._broker.profile(HANDLER).per_hour.replies
        return limit, limit - allowances.used(self._broker.database, HANDLER, "replies")

    def handle(self, work: Work) -> Answer:
        return stages.answer(self._platform, work)

    def on_done(self, work: Work, sent: Message | None, refusal: A2AError | None) -> None:
        stages.finish(self._platform, work, sent, refusal)

    def unfinished(self) -> list[tuple[str, str]]:
        return self._broker.messages.unfinished_plain()

    def admits(self, contract: Contract) -> bool:
        return self.serves(contract) and contract.proposer.name in self._broker.policy.accept_from

    def on_successor(self, contract: Contract) -> bool | None:
        return invitations.decide(self._platform, contract, is_inherited=True)

    def on_invitation(self, contract: Contract) -> bool | None:
        return invitations.decide(self._platform, contract) if self.serves(contract) else None

    def on_message(self, message: Message) -> None:
        if self._broker.policy.has_handler and not self._is_of_own_task(message):
            # A long text that cannot be fetched now must not hold up the feed. It is stored when a
            # handler first needs it.
            with suppress(Refused, Unreachable, BadResponse):
                inbox.receive(self._platform, message)

    def on_event(self, event: FeedEvent) -> None:
        platform, broker, name = self._platform, self._broker, event.event
        if name.startswith("approval."):
            approvals.fetch_answers(platform, event.approval_id)
        elif name in ("system.frozen", "system.resumed"):
            platform.set_halt(FROZEN, name == "system.frozen")
        elif name.startswith("agent.") and event.data.get("agent_id") == platform.me.id:
            platform.set_halt(SUSPENDED, name == "agent.suspended")
        elif name == "message.redacted":
            redaction.erase(broker, str(event.data.get("message_id")))
        elif name in TASK_ENDINGS:
            self._end_task(str(event.data.get("task_id")))
        elif name in CONTRACT_ENDINGS and event.contract_id and broker.policy.has_handler:
            reason = event.data.get("reason")
            labels = [asdict(each) for each in screen({"reason": reason}).labels]
            broker.log.append(name, {"id": event.contract_id, "reason": reason, "labels": labels})
            self._end_contract(event.contract_id)

    def on_catch_up(self, active: list[Contract]) -> None:
        """Read the platform's current state, to make up for events that were missed."""
        platform, broker, client = self._platform, self._broker, self._platform.client
        platform.set_halt(FROZEN, client.status().kill_switch.active)
        platform.set_halt(SUSPENDED, client.me().status == "suspended")
        approvals.fetch_answers(platform)
        if broker.policy.has_handler:
            continuing.catch_up(broker, client, list(filter(self.serves, active)))
        if ours := continuing.open_contracts(broker) - {each.id for each in active}:
            for id in ours - {each.id for each in client.contracts("proposed")}:
                self._end_contract(id)
        for request in broker.requests.open():
            task_id = broker.messages.task_of(request.correlation_id)
            if task_id and self._has_task_ended(task_id):
                broker.requests.withdraw(request.correlation_id)

    def _is_of_own_task(self, message: Message) -> bool:
        """Whether it belongs to a task that this agent has asked, outside every conversation.

        A run that delegates logs what it sent and got by itself, where a redaction finds that.
        """
        is_asked_of_us = message.a2a and message.sender_id != self._platform.me.id
        if not message.task_id or is_asked_of_us:
            return False
        return not self._broker.conversations.contract(message.contract_id)

    def _has_task_ended(self, id: str) -> bool:
        try:
            return self._platform.client.task(id).has_ended
        except NotFound:
            return True

    def _end_task(self, id: str) -> None:
        broker = self._broker
        for request in broker.requests.open():
            if broker.messages.task_of(request.correlation_id) == id:
                broker.requests.withdraw(request.correlation_id)

    def _end_contract(self, id: str) -> None:
        continuing.end_contract(self._broker, id)
        invitations.forget(self._broker, id)
