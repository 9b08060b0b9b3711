"""Stores, logs and screens incoming messages before any handler sees them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from uuid import uuid4

from a2a_comms.guard.answering import long_texts, redaction
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.inbound.consensus import SentMessage
from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.files import incoming
from a2a_comms.guard.files.incoming import Label
from a2a_comms.guard.state.messages import Stage, StoredMessage, Withheld
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.models import Contract, Message


def receive(platform: Platform, message: Message) -> StoredMessage:
    """Store and log a message once, and return the guard's copy. The feed's cursor moves after."""
    broker = platform.broker
    if known := broker.messages.get(message.id):
        return known
    is_own = message.sender_id == platform.me.id
    whole = long_texts.fetch(platform, message)
    stored = to_stored(whole or replace(message, content={}), is_own, str(uuid4()))
    stored = stored._replace(withheld=_withheld(whole or message)._replace(text=not whole))
    body = _log_body(broker, stored, message.extras)
    with broker.database.transaction(durable=not is_own):
        # The feed and a handler's thread may meet the same message at the same time.
        if known := broker.messages.get(message.id):
            return known
        kind = "message.seen" if is_own else "message.in"
        broker.log.append(kind, body, "", stored.correlation_id, redact=False)
        broker.messages.add(stored)
    return stored


def to_stored(message: Message, is_own: bool, correlation_id: str) -> StoredMessage:
    return StoredMessage(
        id=message.id,
        contract_id=message.contract_id,
        turn=message.turn_number,
        sender=message.sender.name,
        is_own=is_own,
        message_type=message.message_type,
        content=message.content,
        correlation_id=correlation_id,
        stage=Stage.SEEN,
        task_id=message.task_id,
    )


def reconcile(platform: Platform, message: StoredMessage, turns: int) -> None:
    """Fetch missing earlier turns, and compare the last `turns` stored ones with the platform's."""
    broker = platform.broker
    _reconcile(platform, message, message.contract_id, turns)
    turns -= message.turn - 1
    for earlier in reversed(broker.conversations.predecessors(message.contract_id)):
        if turns <= 0:
            return
        # After its end only a redaction changes a contract, and the feed tells of that.
        if not earlier.is_compared:
            with suppress(NotFound):  # a restore has lost it
                _reconcile(platform, message, earlier.id, turns)
            if earlier.ended_at:
                broker.conversations.note_compared(earlier.id)
        turns -= len(broker.messages.turns(earlier.id))


def _reconcile(platform: Platform, message: StoredMessage, contract_id: str, turns: int) -> None:
    """Reconcile the message's own contract up to that message, or a predecessor to its end."""
    broker, is_own = platform.broker, contract_id == message.contract_id
    known = broker.messages.turns(contract_id)
    gap = next(turn for turn in range(1, len(known) + 2) if turn not in known)
    after = message.turn if is_own else max(known, default=0) + 1
    end = message.turn if is_own else math.inf
    if (first := max(min(gap, after - turns), 1)) >= end:
        return
    ours = {each.turn: each for each in broker.messages.between(contract_id, first, after)}
    copies = platform.client.messages(contract_id, after_turn=first - 1, with_text=False)
    for copy in takewhile(lambda each: each.turn_number < end, copies):
        if not (local := ours.get(copy.turn_number)):
            receive(platform, copy)
        elif copy.redacted_at and (local.content or any(local.withheld)):
            redaction.erase(broker, local.id)
        elif not (local.disputed or _agree(local, copy)):
            body = {"contract": contract_id, "turn": local.turn}
            broker.log.append("transcript.differs", body, "", message.correlation_id)
            broker.messages.change(local, disputed=True)
            broker.notices.tell(
                f"The platform's turn {local.turn} of contract {contract_id} is not what it was. "
                "Handlers get the guard's own copy."
            )


def screen_message(
    caller: Caller, message: StoredMessage, contract: Contract | None = None
) -> StoredMessage:
    """Screen a message once. Give `contract` for the one that is being answered."""
    broker = caller.broker
    if message.labels is not None or message.is_own:
        return message
    is_strict = broker.policy.screen.is_strict
    result = screen(
        message.content,
        said=[
            SentMessage(each.turn, each.content, each.contract_id != message.contract_id)
            for each in broker.messages.own_before(message)
        ],
        earlier=[each.content for each in broker.messages.last_from_peers(message, 2)],
        strict=is_strict,
    )
    labels = [asdict(each) for each in result.labels]
    labels += incoming.screen_names(message.withheld.files, strict=is_strict)
    # Labels count in a transcript too. Only a clean message that is answered lowers the score.
    if contract and not labels and not (message.withheld.files and caller.profile.command):
        enforcement.lower_score(caller)
    terms = screen_terms(broker, contract) if contract else []
    return _add_labels(caller, message._replace(notes=result.notes), labels, terms)


def screen_files(caller: Caller, message: StoredMessage, paths: list[Path]) -> StoredMessage:
    """Screen the text of a message's files. A second run for the message adds no label twice."""
    found = incoming.screen_texts(paths, strict=caller.broker.policy.screen.is_strict)
    labels = [each for each in found if each not in (message.labels or ())]
    if paths and not (labels or message.labels) and message.stage == Stage.SEEN:
        enforcement.lower_score(caller)
    return _add_labels(caller, message, labels) if labels else message


def _add_labels(
    caller: Caller, message: StoredMessage, labels: list[Label], unscored: Sequence[Label] = ()
) -> StoredMessage:
    broker = caller.broker
    about = Caller(broker, caller.session_id, message.correlation_id)
    with broker.database.transaction():
        is_refused = enforcement.score_labels(about, labels, {"turn": message.turn}, unscored)
        fields = {"labels": [*(message.labels or ()), *labels, *unscored], "notes": message.notes}
        refusal = {"stage": Stage.REFUSED} if is_refused else {}
        message = broker.messages.change(message, **fields, **refusal)
    if is_refused:
        kinds = ", ".join(dict.fromkeys(each["kind"] for each in (*labels, *unscored)))
        broker.notices.tell(f"Refused turn {message.turn} from {message.sender}: {kinds}.")
    return message


def screen_terms(broker: Broker, contract: Contract) -> list[dict[str, Any]]:
    """Screen a contract's terms, since a peer wrote them too."""
    terms = {name: getattr(contract, name) for name in ("title", "description", "message_schema")}
    result = screen({"contract": terms}, strict=broker.policy.screen.is_strict)
    return [asdict(each) for each in result.labels]


def _withheld(message: Message) -> Withheld:
    return Withheld(incoming.entries_of(message), has_extras=bool(message.extras))


def _log_body(broker: Broker, message: StoredMessage, extras: object) -> dict[str, Any]:
    """Return the message without secrets, and with a long text cut."""
    body = {"contract": message.contract_id, "id": message.id, "turn": message.turn}
    body = broker.wall.redact(body | {"sender": message.sender, "content": message.content})
    more = {"files": message.withheld.files, "extras": extras, "unread": message.withheld.text}
    return {
        **body,
        "content": long_texts.cut(body["content"], long_texts.SHORT_BYTES),
        **{name: broker.wall.redact(value) for name, value in more.items() if value},
    }


def _agree(local: StoredMessage, copy: Message) -> bool:
    content = {} if local.withheld.text else long_texts.restore_from(local.content, copy).content
    return (local.sender, local.content) == (copy.sender.name, content)
