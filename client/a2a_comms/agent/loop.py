"""The loop that answers for an agent: it accepts invitations, and replies once to a message."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from a2a_comms import safe_text
from a2a_comms.agent.listener import Listener
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import Conflict, NotFound, Refused
from a2a_comms.sdk.models import Contract, FeedEvent, Message
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.retries import is_final

Content = Mapping[str, Any] | Sequence[Any] | str
Rule = Callable[[Contract], bool]

log = logging.getLogger("a2a_comms")


def proposed_by(names: Iterable[str]) -> Rule:
    trusted = frozenset(calls.lowercase_names(names) or ())
    return lambda contract: contract.proposer.name in trusted


class AgentLoop:
    """Acts for one agent. Each method waits out outages, and any thread may reply."""

    def __init__(self, client: Client, feed: Listener, accepts: Rule) -> None:
        self._client, self._feed, self._accepts = client, feed, accepts
        #: Contracts just accepted, by id, so that their first message needs no extra request.
        self._just_accepted: dict[str, Contract] = {}

    def events(self) -> Iterator[FeedEvent]:
        """Yield the feed's events, and accept invitations between its pages."""
        # Invitations are read from the platform's list, so a restart forgets none.
        is_full = self._feed.persist(self._accept_invitations)
        while not self._feed.finished:
            names = set()
            for event in self._feed.poll():
                names.add(event.event)
                yield event
            self._just_accepted.clear()
            may_have_room = not names or any(each.startswith("contract.") for each in names)
            if "invitation" in names or (is_full and may_have_room):
                is_full = self._feed.persist(self._accept_invitations)

    def awaits_answer(self, message: Message, rule: Rule | None = None) -> bool:
        """Whether the message still needs an answer, in a contract that passes `rule`."""
        try:
            return self._feed.persist(lambda: self._awaits_answer(message, rule))
        except NotFound:
            return False

    def reply(
        self, to: Message, content: Content, kind: str = "response", task_state: str | None = None
    ) -> A2AError | None:
        """Post the one reply that a message gets. Return the error if the content is refused."""
        try:
            self._feed.persist(
                lambda: self._client.send(
                    to.contract_id,
                    content,
                    message_type=kind,
                    reply_to=to.id,
                    task_state=task_state,
                    idempotency_key=f"answer-{to.id}",
                )
            )
        except A2AError as error:
            if not is_final(error):
                raise
            # Another answer has gone out under the same key, or the contract has just ended.
            return None if error.code in ("IDEMPOTENCY_MISMATCH", "INVALID_STATE") else error
        outcome = f", as {task_state}" if task_state else ""
        log.info("Answered turn %d of %s%s.", to.turn_number, to.contract_id, outcome)
        return None

    def fail(self, message: Message, reason: str) -> None:
        """Tell the sender that no answer will come. If the note is refused, close the contract."""
        if self.reply(message, reason, task_state="failed"):
            self.close(message.contract_id, reason)

    def close(self, contract_id: str, reason: str) -> None:
        with suppress(Conflict, NotFound):
            self._feed.persist(lambda: self._client.close(contract_id, reason))
            log.warning("Closed %s. %s", contract_id, reason)

    def _accept_invitations(self) -> bool:
        """Accept invitations, oldest first. Return whether some must wait for a free slot."""
        for contract in reversed(list(self._client.contracts("proposed", "invitee"))):
            if self._feed.me.name not in contract.waiting_for or not self._accepts(contract):
                continue
            try:
                self._just_accepted[contract.id] = self._client.accept(contract.id)
                log.info("Accepted %s from %s.", contract.id, contract.proposer.name)
            except Refused as refusal:
                if not is_final(refusal):
                    raise
                log.warning("Did not accept %s. %s", contract.id, safe_text.one_line(str(refusal)))
                if refusal.code == "MAX_CONTRACTS_REACHED":
                    return True
        return False

    def _awaits_answer(self, message: Message, rule: Rule | None) -> bool:
        id = message.contract_id
        if message.a2a:
            awaited = latest_request(self._client, message.a2a.task_id)
            if awaited is None:
                return False
            if awaited == message.id:
                return not rule or rule(self._just_accepted.get(id) or self._client.contract(id))
            # The task has a newer request, but this one may still be unanswered.
        contract = self._client.contract(id)
        if contract.status != "active" or (rule and not rule(contract)):
            return False
        own_id = self._feed.me.id
        return not is_answered(self._client, own_id, contract, message.id, message.turn_number)


def latest_request(client: Client, task_id: str) -> str | None:
    """Return the id of the request that the task waits to have answered, or None.

    The platform is asked because only it knows whether the task was cancelled.
    """
    waiting = client.tasks_page(id_prefix=task_id).data
    return next((task.request.id for task in waiting if task.request), None)


def is_answered(
    client: Client, own_id: str, contract: Contract, message_id: str, turn: int
) -> bool:
    """Whether the contract holds this agent's answer to the message.

    The reply's idempotency key also prevents a second answer, but it lasts only a day.
    """
    later = client.messages(contract.id, after_turn=turn) if contract.current_turns > turn else ()
    return any(each.sender_id == own_id and answers(each, message_id) for each in later)


def answers(own: Message, message_id: str) -> bool:
    """Whether `own` answers the message. One without `reply_to` answers all that came before it."""
    if own.reply_to:
        return own.reply_to == message_id
    return own.message_type in ("response", "message")
