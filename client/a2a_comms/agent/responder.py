"""An agent in a few lines: whose invitations to accept, and a function from message to answer."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from a2a_comms import safe_text
from a2a_comms.agent.cursor import set_aside
from a2a_comms.agent.listener import Listener
from a2a_comms.agent.loop import AgentLoop, Content, proposed_by
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.models import Contract, FeedEvent, Message

log = logging.getLogger("a2a_comms")


class Responder:
    """Accepts invitations, and answers each message in those contracts at most once.

    `accept_from` names the proposers, or is a function that judges a contract. `answer` returns
    the content to send, or None for silence. A crash can make it run again for the same message.
    The answer to a standard A2A client completes its task, and an exception fails it.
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
        self._rule = accept_from if callable(accept_from) else proposed_by(accept_from)

    def run(self, *, once: bool = False) -> None:
        """Serve until Ctrl-C, or with `once` until nothing is waiting."""
        with suppress(KeyboardInterrupt), Listener(self._client, self._cursor, once=once) as feed:
            self._feed, self._loop = feed, AgentLoop(self._client, feed, self._serves)
            log.info("Answering as %s.", feed.me.name)
            for event in self._loop.events():
                if event.message and _asks_for_an_answer(event.message):
                    self._handle(event, event.message)

    def _handle(self, event: FeedEvent, message: Message) -> None:
        if not self._loop.awaits_answer(message, self._serves):
            return
        try:
            content = self._answer(message)
        except Exception as error:
            self._give_up(event, message, f"The function raised {error!r}.", error)
            return
        if content is not None and (refusal := self._loop.reply(message, content)):
            self._give_up(event, message, f"The answer was refused. {refusal.message}")

    def _serves(self, contract: Contract) -> bool:
        try:
            return contract.proposer_id != self._feed.me.id and self._rule(contract)
        except Exception:
            log.exception("accept_from raised for %s, which counts as no.", contract.id)
            return False

    def _give_up(
        self, event: FeedEvent, message: Message, reason: str, cause: Exception | None = None
    ) -> None:
        path = self._feed.set_aside_path
        set_aside(path, event, reason)
        reason = safe_text.one_line(reason)
        log.error("%s Event %d is set aside in %s.", reason, event.seq, path, exc_info=cause)
        if message.a2a:
            # The caller is not told the reason, since an exception's text may hold anything.
            self._loop.fail(message, "The agent failed to answer.")


def _asks_for_an_answer(message: Message) -> bool:
    """Whether to answer. Answering an answer would keep two responders talking to the last turn."""
    if message.redacted_at:
        return False
    if message.reply_to:
        return message.message_type == "request"
    return message.message_type != "response"
