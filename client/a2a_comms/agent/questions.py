"""Asks another agent: waits for its answer to a message, or runs a whole short contract."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import Conflict, NoAnswer
from a2a_comms.sdk.models import Contract, Message, readable_content

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

_OPEN = ("proposed", "active")
_NO_ANSWER = {"failed": "failed to answer", "rejected": "declined to answer"}
_SPARE_SECONDS = 60


def is_progress(message: Message) -> bool:
    return message.message_type in ("status", "update") and message.task_state not in _NO_ANSWER


def answer_to(client: Client, sent: Message, timeout: float) -> Message:
    """Wait for another party's next message, skipping progress notes and replies to others."""

    def look() -> Message | None:
        # The contract is read before its messages, since a last turn both answers and closes.
        contract = client.contract(sent.contract_id)
        if contract.current_turns > sent.turn_number:
            for each in client.messages(contract.id, after_turn=sent.turn_number):
                if each.sender_id == sent.sender_id or each.reply_to not in (None, sent.id):
                    continue
                if each.task_state in _NO_ANSWER:
                    why = readable_content(each.content, indent=False)
                    raise NoAnswer(f"{each.sender.name} {_NO_ANSWER[each.task_state]}: {why}")
                if not is_progress(each) and not each.redacted_at:
                    return each
        _require_open(contract)
        return None

    late = f"Turn {sent.turn_number} was sent, but no answer came in time."
    return _poll_on_events(client, sent.contract_id, look, timeout, late)


@contextmanager
def ask(
    client: Client,
    agent: str,
    content: Mapping[str, Any] | Sequence[Any] | str,
    *,
    title: str,
    timeout: float,
) -> Iterator[Message]:
    """Ask in a new contract and yield the answer. The contract ends when the block does."""
    deadline = time.monotonic() + timeout
    # The platform ends the contract soon after the timeout, even if this process is killed.
    hours = round((timeout + _SPARE_SECONDS) / 3600, 4)
    propose = partial(
        client.propose, title, [agent], expires_in_hours=hours, idempotency_key=str(uuid4())
    )
    try:
        id = propose().id
    except (A2AError, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt) or error.idempotency_key:
            # The proposal may have gone through, and only repeating it gives the contract's id.
            _end(client, lambda: propose().id, "The asker gave up")
        raise

    def accepted() -> Contract | None:
        contract = client.contract(id)
        _require_open(contract)
        return contract if contract.status == "active" else None

    reason = "The asker gave up"
    try:
        _poll_on_events(client, id, accepted, timeout, f"{agent} did not accept in time.")
        sent = client.send(id, content, message_type="request")
        answer = answer_to(client, sent, deadline - time.monotonic())
        reason = "Answered"
        yield answer
    finally:
        _end(client, lambda: id, reason)


def _poll_on_events(
    client: Client, contract_id: str, look: Callable[[], T | None], timeout: float, late: str
) -> T:
    """Return the first result of `look`, which runs now and after each event of the contract."""
    start = client.events_page("latest")
    if found := look():
        return found
    for event in client.events(start.next, timeout=timeout, epoch=start.epoch):
        if event.contract_id == contract_id and (found := look()):
            return found
    raise NoAnswer(late)


def _require_open(contract: Contract) -> None:
    if contract.status not in _OPEN:
        why = f": {contract.close_reason}" if contract.close_reason else "."
        raise NoAnswer(f"The contract is {contract.status}, with no answer{why}")


def _end(client: Client, find_id: Callable[[], str], reason: str) -> None:
    try:
        id = find_id()
        status = client.contract(id).status
        if status == "proposed":
            with suppress(Conflict):  # the proposal may have been accepted just now
                client.cancel(id, reason)
                return
        if status in _OPEN:
            with suppress(Conflict):
                client.close(id, reason)
    except A2AError as error:
        log.warning("The contract could not be ended, and is left to expire. %s", error.message)
