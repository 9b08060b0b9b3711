"""What all that answer for an agent share: accepting, knowing what is unanswered, replying once."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from a2a_comms import calls, safe_text
from a2a_comms.client import Client
from a2a_comms.errors import (
    A2AError,
    BadResponse,
    Conflict,
    InvalidInput,
    NotFound,
    Refused,
    Unauthorized,
)
from a2a_comms.event_models import FeedEvent
from a2a_comms.listener import Listener
from a2a_comms.models import Contract, Message
from a2a_comms.outages import will_pass

Content = Mapping[str, Any] | Sequence[Any] | str
Rule = Callable[[Contract], bool]

log = logging.getLogger("a2a_comms")


def proposed_by(names: Iterable[str]) -> Rule:
    trusted = frozenset(calls.words(names) or ())
    return lambda contract: contract.proposer.name in trusted


class Desk:
    """An agent's place at its feed. Each method lasts through outages; threads may reply."""

    def __init__(self, client: Client, feed: Listener, accepts: Rule) -> None:
        self._client, self._feed, self._accepts = client, feed, accepts
        #: By id. Their first message follows at once, and need not cost a look at the terms.
        self._just_accepted: dict[str, Contract] = {}

    def events(self) -> Iterator[FeedEvent]:
        """The feed, with invitations accepted between its pages."""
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
        """Whether it is unanswered and still wanted, in a contract that passes `rule`."""
        try:
            return self._feed.persist(lambda: self._awaits_answer(message, rule))
        except NotFound:
            return False

    def reply(
        self, to: Message, content: Content, kind: str = "response", task_state: str | None = None
    ) -> A2AError | None:
        """Post the one reply that a message gets. Gives the error if the content is refused."""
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
        """Tell the sender that no answer will come: by closing, if the schema admits no note."""
        if self.reply(message, reason, task_state="failed"):
            self.close(message.contract_id, reason)

    def close(self, contract_id: str, reason: str) -> None:
        with suppress(Conflict, NotFound):
            self._feed.persist(lambda: self._client.close(contract_id, reason))
            log.warning("Closed %s. %s", contract_id, reason)

    def _accept_invitations(self) -> bool:
        """Accept the oldest first. True if some have to wait for room."""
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
            # Its caller has written again, which does not make this one answered.
        contract = self._client.contract(id)
        if contract.status != "active" or (rule and not rule(contract)):
            return False
        own_id = self._feed.me.id
        return not is_answered(self._client, own_id, contract, message.id, message.turn_number)


def latest_request(client: Client, task_id: str) -> str | None:
    """None unless the task awaits this agent. Only the platform knows of a cancellation."""
    waiting = client.tasks_page(id_prefix=task_id).data
    return next((task.request.id for task in waiting if task.request), None)


def is_answered(
    client: Client, own_id: str, contract: Contract, message_id: str, turn: int
) -> bool:
    """The idempotency key settles a race, but lasts only a day. The contract never forgets."""
    later = client.messages(contract.id, after_turn=turn) if contract.current_turns > turn else ()
    return any(each.sender_id == own_id and answers(each, message_id) for each in later)


def answers(own: Message, message_id: str) -> bool:
    """One that names no message, as a person may have sent by hand, answers all before it."""
    if own.reply_to:
        return own.reply_to == message_id
    return own.message_type in ("response", "message")


def is_final(error: A2AError) -> bool:
    """Whether it concerns this one request, and no wait or new key would change it."""
    if isinstance(error, Refused):
        return not (will_pass(error) or isinstance(error, Unauthorized))
    if isinstance(error, BadResponse):
        return error.status == 413  # too large for a proxy on the way
    return isinstance(error, InvalidInput)
