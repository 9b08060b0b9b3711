"""Follows the agent's feed, and hands each event to the part that it concerns."""

import logging
import threading
import time
from dataclasses import asdict
from functools import partial

from a2a_comms.agent.listener import Listener
from a2a_comms.agent.loop import answers
from a2a_comms.guard.answering import approvals, inbox, invitations
from a2a_comms.guard.answering.dispatcher import end_contract
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.state.sessions import CONTRACT
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.models import FeedEvent
from a2a_comms.sdk.transport.retries import Outage, will_pass

log = logging.getLogger("a2a_comms")

_FROZEN, _SUSPENDED = "the platform was frozen", "the agent was suspended"
_ENDINGS = {f"contract.{how}" for how in ("closed", "expired", "rejected", "cancelled")}
_CAPACITY_RETRY_SECONDS = 30


class Follower:
    def __init__(self, platform: Platform, feed: Listener) -> None:
        self._platform, self._feed, self._broker = platform, feed, platform.broker
        # This lock keeps an approval's answer from being handled before its id is stored.
        self._approvals_lock = threading.Lock()
        self._full_until = 0.0
        self._outage = Outage()

    def start(self) -> None:
        if self._feed.position.seq is None:
            self._feed.skip_to_now()
        self._feed.persist(self._catch_up)

    def follow(self) -> None:
        feed = self._feed
        while not self._broker.stopping.is_set():
            before, count = feed.position, 0
            for event in feed.poll():
                if self._broker.stopping.is_set():
                    return
                feed.persist(partial(self._handle, event))
                count += 1
            expected = (before.epoch, (before.seq or 0) + count)
            if (feed.position.epoch, feed.position.seq) != expected:
                feed.persist(self._catch_up)  # the cursor had expired, so events were missed

    def send_updates(self) -> None:
        """Post new requests as approvals, and send the decisions on invitations."""
        try:
            with self._approvals_lock:
                approvals.post_new(self._platform)
                is_due = time.monotonic() > self._full_until
                if is_due and invitations.send_decisions(self._platform):
                    self._full_until = time.monotonic() + _CAPACITY_RETRY_SECONDS
            self._outage.end()
        except A2AError as error:
            self._broker.stopping.wait(self._outage.pause_after(error) if will_pass(error) else 10)

    def _handle(self, event: FeedEvent) -> None:
        platform, name = self._platform, event.event
        if name.startswith("approval."):
            with self._approvals_lock:
                approvals.fetch_answers(platform, event.approval_id)
        elif name in ("system.frozen", "system.resumed"):
            self._set_halt(_FROZEN, name == "system.frozen")
        elif name.startswith("agent.") and event.data.get("agent_id") == platform.me.id:
            self._set_halt(_SUSPENDED, name == "agent.suspended")
        elif not (self._broker.policy.has_handler and event.contract_id):
            return
        elif event.message:
            inbox.receive(platform, event.message, to_answer=True)
        elif name == "message.redacted":
            inbox.erase(self._broker, str(event.data.get("message_id")))
        elif name == "task.cancelled":
            self._broker.messages.cancel(str(event.data.get("task_id")))
        elif name == "invitation":
            try:
                invitations.decide(platform, platform.client.contract(event.contract_id))
            except NotFound:
                return
        elif name in _ENDINGS:
            reason = event.data.get("reason")
            labels = [asdict(each) for each in screen({"reason": reason}).labels]
            body = {"id": event.contract_id, "reason": reason, "labels": labels}
            self._broker.log.append(name, body)
            self._end(event.contract_id)

    def _set_halt(self, why: str, is_on: bool) -> None:
        halt_reasons = self._platform.halt_reasons
        if is_on != (why in halt_reasons):
            self._broker.log.append("halted" if is_on else "resumed", {"why": why}, redact=False)
            log.warning("%s", f"Handlers are stopped: {why}." if is_on else "Handlers run again.")
        (halt_reasons.add if is_on else halt_reasons.discard)(why)

    def _end(self, contract_id: str) -> None:
        if has_ended := self._platform.working.get(contract_id):
            has_ended.set()
        self._full_until = 0
        end_contract(self._platform, contract_id)

    def _catch_up(self) -> None:
        """Read the platform's current state, to make up for events that were missed."""
        platform, client = self._platform, self._platform.client
        self._set_halt(_FROZEN, client.status().kill_switch.active)
        self._set_halt(_SUSPENDED, client.me().status == "suspended")
        with self._approvals_lock:
            approvals.fetch_answers(platform)
        if not self._broker.policy.has_handler:
            return
        ours = {each.subject for each in self._broker.sessions.current() if each.kind == CONTRACT}
        for contract in reversed(list(client.contracts("proposed"))):
            ours.discard(contract.id)
            invitations.decide(platform, contract)
        for contract in client.contracts("active"):
            ours.discard(contract.id)
            if len(self._broker.messages.turns(contract.id)) < contract.current_turns:
                self._reread(contract.id)
        for contract_id in ours:
            self._end(contract_id)

    def _reread(self, contract_id: str) -> None:
        messages = list(self._platform.client.messages(contract_id))
        own = [each for each in messages if each.sender_id == self._platform.me.id]
        for message in messages:
            later = (each for each in own if each.turn_number > message.turn_number)
            is_open = not any(answers(each, message.id) for each in later)
            inbox.receive(self._platform, message, to_answer=is_open)
