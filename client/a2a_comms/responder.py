"""An agent in a few lines: whose invitations to accept, and a function from message to answer."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from a2a_comms import calls, safe_text, state
from a2a_comms.client import Client
from a2a_comms.errors import A2AError, BadResponse, InvalidInput, NotFound, Refused, Unauthorized
from a2a_comms.event_models import FeedEvent
from a2a_comms.listener import Listener
from a2a_comms.models import Contract, Message
from a2a_comms.outages import will_pass

Content = Mapping[str, Any] | Sequence[Any] | str

log = logging.getLogger("a2a_comms")


class Responder:
    """Accepts invitations, and answers each message in those contracts at most once.

    `accept_from` names the proposers, or is a function that judges a contract. `answer` returns
    the content to send, or None for silence. A crash can make it run again for the same message.
    """

    def __init__(
        self,
        client: Client,
        answer: Callable[[Message], Content | None],
        *,
        accept_from: Iterable[str] | Callable[[Contract], bool],
        cursor: str = "responder",
    ) -> None:
        self._client, self._answer, self._cursor = client, answer, cursor
        self._rule = accept_from if callable(accept_from) else _proposed_by(accept_from)

    def run(self, *, once: bool = False) -> None:
        """Serve until Ctrl-C, or with `once` until nothing is waiting."""
        with suppress(KeyboardInterrupt), Listener(self._client, self._cursor, once=once) as feed:
            self._feed = feed
            log.info("Answering as %s.", feed.me.name)
            # Invitations are read from the platform's list, so a restart forgets none.
            is_full = feed.persist(self._accept_invitations)
            while not feed.finished:
                names = set()
                for event in feed.poll():
                    names.add(event.event)
                    if event.message and _asks_for_an_answer(event.message):
                        self._handle(event, event.message)
                may_have_room = not names or any(each.startswith("contract.") for each in names)
                if "invitation" in names or (is_full and may_have_room):
                    is_full = feed.persist(self._accept_invitations)

    def _accept_invitations(self) -> bool:
        """Accept the oldest first. True if some have to wait for room."""
        for contract in reversed(list(self._client.contracts("proposed", "invitee"))):
            if self._feed.me.name not in contract.waiting_for or not self._serves(contract):
                continue
            try:
                self._client.accept(contract.id)
                log.info("Accepted %s from %s.", contract.id, contract.proposer.name)
            except Refused as refusal:
                if not _is_final(refusal):
                    raise
                log.warning("Did not accept %s. %s", contract.id, safe_text.one_line(str(refusal)))
                if refusal.code == "MAX_CONTRACTS_REACHED":
                    return True
        return False

    def _handle(self, event: FeedEvent, message: Message) -> None:
        # However long the sending has to be retried, the function runs once.
        compose = cache(partial(self._compose, event, message))
        try:
            self._feed.persist(lambda: self._reply(message, compose))
        except A2AError as error:
            if not _is_final(error):
                raise
            # Another answer has gone out under the same key, or the contract has just ended.
            if error.code not in ("IDEMPOTENCY_MISMATCH", "INVALID_STATE"):
                self._give_up(event, f"The answer was refused. {error.message}")

    def _reply(self, message: Message, compose: Callable[[], Content | None]) -> None:
        if self._awaits_answer(message) and (content := compose()) is not None:
            self._client.send(
                message.contract_id,
                content,
                message_type="response",
                reply_to=message.id,
                idempotency_key=f"answer-{message.id}",
            )
            log.info("Answered turn %d of %s.", message.turn_number, message.contract_id)

    def _awaits_answer(self, message: Message) -> bool:
        try:
            contract = self._client.contract(message.contract_id)
        except NotFound:
            return False
        if contract.status != "active" or not self._serves(contract):
            return False
        if contract.current_turns == message.turn_number:
            return True
        # The idempotency key settles a race, but lasts only a day. The contract never forgets.
        later = self._client.messages(contract.id, after_turn=message.turn_number)
        own = (each for each in later if each.sender_id == self._feed.me.id)
        return not any(_answers(each, message) for each in own)

    def _serves(self, contract: Contract) -> bool:
        try:
            return contract.proposer_id != self._feed.me.id and self._rule(contract)
        except Exception:
            log.exception("accept_from raised for %s, which counts as no.", contract.id)
            return False

    def _compose(self, event: FeedEvent, message: Message) -> Content | None:
        try:
            return self._answer(message)
        except Exception as error:
            self._give_up(event, f"The function raised {error!r}.", error)
            return None

    def _give_up(self, event: FeedEvent, reason: str, cause: Exception | None = None) -> None:
        path = self._feed.set_aside_path
        state.set_aside(path, event, reason)
        reason = safe_text.one_line(reason)
        log.error("%s Event %d is set aside in %s.", reason, event.seq, path, exc_info=cause)


def _proposed_by(names: Iterable[str]) -> Callable[[Contract], bool]:
    trusted = frozenset(calls.words(names) or ())
    return lambda contract: contract.proposer.name in trusted


def _asks_for_an_answer(message: Message) -> bool:
    """Answering an answer would keep two responders talking until the turns ran out."""
    if message.redacted_at:
        return False
    if message.reply_to:
        return message.message_type == "request"
    return message.message_type != "response"


def _answers(own: Message, message: Message) -> bool:
    """One that names no message, as a person may have sent by hand, answers all before it."""
    if own.reply_to:
        return own.reply_to == message.id
    return own.message_type in ("response", "message")


def _is_final(error: A2AError) -> bool:
    """Whether it concerns this one request, and no wait or new key would change it."""
    if isinstance(error, Refused):
        return not (will_pass(error) or isinstance(error, Unauthorized))
    if isinstance(error, BadResponse):
        return error.status == 413  # too large for a proxy on the way
    return isinstance(error, InvalidInput)
