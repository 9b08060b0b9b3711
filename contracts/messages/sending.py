"""Sending a message: drafts.py checks its body, and all else happens in sql/30_send.sql."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.conf import settings

from access import rate_limits
from access.idempotency import Fingerprint
from access.write_gate import gate_refusal
from contracts import queries, shared_commits, tombstones
from contracts.files import attachments, limits
from contracts.messages import drafts
from contracts.models import MessageType, Status, TaskState
from contracts.shared_commits import Call, Locks
from contracts.transitions import how_to_continue, wrong_state
from core import db
from core.actors import Actor
from core.refusals import Code, Refusal
from webhooks import feed


class Sender(NamedTuple):
    id: UUID
    name: str
    display_name: str


class MessageRow(NamedTuple):
    """A stored message, far cheaper to build than its model. All but `sender` are columns."""

    sender: Sender
    contract_id: UUID
    id: UUID
    turn_number: int
    message_type: str
    content: str
    files: str | None
    extras: str | None
    reply_to: UUID | None
    created_at: datetime
    hash: str
    redacted_at: datetime | None
    redacted_by: str | None
    redaction_reason: str | None
    task_id: UUID | None
    task_state: str | None
    envelope: str | None

    @classmethod
    def of(cls, row: db.Row, sender_name: str) -> Self:
        """Read a row that has `MESSAGE_COLUMNS`."""
        sender = Sender(row["sender_id"], sender_name, row["sender_display_name"])
        return cls(sender, *[row[name] for name in cls._fields[1:]])


# Select these from an SQL function that returns a `message`, to read them by name.
MESSAGE_COLUMNS = ", ".join(
    [
        "sender_display_name",
        *(f"(message).{name}" for name in ("sender_id", *MessageRow._fields[1:])),
    ]
)
_SENT_COLUMNS = f"refusal, facts, replayed, notified, turns_remaining, {MESSAGE_COLUMNS}"


class Sent(NamedTuple):
    message: MessageRow
    turns_remaining: int
    replayed: bool


async def send(
    actor: Actor, contract_id: UUID, fields: Mapping[str, Any], fingerprint: Fingerprint
) -> Sent:
    draft, fault = await drafts.check(actor.own_id, contract_id, fields)
    arguments = actor.as_row(), fingerprint.as_row(), settings.A2A_MESSAGES_PER_HOUR, contract_id
    call = Call("send_message", _SENT_COLUMNS, (*arguments, *draft))
    # A task has the id of its first request, which is what most replies name.
    row = await shared_commits.write(call, Locks(actor.own_id, contract_id, draft.reply_to))
    if fault and row["refusal"] == "BAD_DRAFT":
        raise fault
    if row["refusal"]:
        raise _refusal(actor, contract_id, row["refusal"], json.loads(row["facts"] or "{}"))
    feed.wake_from_loop(row["notified"] or ())
    return Sent(MessageRow.of(row, actor.name), row["turns_remaining"], row["replayed"])


def claim_lost(facts: dict[str, Any]) -> Refusal:
    """Word what `a2a.claim_fault` has found."""
    match facts.get("cause"):
        case "lapsed":
            why = "its lease ran out. Claim the task again"
        case "taken":
            why = "another worker has the task"
        case "unknown":
            why = "it was released or used, its task has ended, or it is not one of this task's"
        case "contract":
            why = f"the contract is {facts['state']}"
        case _:
            why = f"the task is {facts['state']}"
    return Refusal(Code.CLAIM_LOST, f"This claim does not hold: {why}.")


def _too_few_turns(contract_id: UUID, facts: dict[str, Any]) -> Refusal:
    kept = "The turns that are left in this contract are kept for the answers to its open tasks."
    if facts["task_state"] == TaskState.INPUT_REQUIRED:
        cure = "A question needs three free turns. Answer the task, or end it."
    elif facts["type"] in (MessageType.UPDATE, MessageType.STATUS):
        cure = "Report progress with POST /tasks/ID/progress, which uses no turn."
    else:
        cure = "Answer one with reply_to, or end or cancel one."
    return Refusal(Code.MAX_TURNS, f"{kept} {cure} {how_to_continue(contract_id)}")


def _refusal(actor: Actor, contract_id: UUID, code: str, facts: dict[str, Any]) -> Refusal:
    match code:
        case Code.PURGED:
            return Refusal(Code.PURGED, tombstones.wording("contract"))
        case Code.INVALID_STATE if facts["task_id"] and facts["state"] != Status.PROPOSED:
            message = (
                f"This contract has ended with its delegated task, {facts['task_id']}. "
                "That task's state and end_reason say how, such as by its job's stop."
            )
            return Refusal(Code.INVALID_STATE, message)
        case Code.INVALID_STATE if facts["state"] in (Status.CLOSED, Status.EXPIRED):
            why = "it has expired" if facts["state"] == Status.EXPIRED else "it is closed"
            message = f"Cannot send into this contract: {why}. {how_to_continue(contract_id)}"
            return Refusal(Code.INVALID_STATE, message)
        case Code.INVALID_STATE:
            return wrong_state(facts["state"], "send into")
        case Code.CLAIM_LOST:
            return claim_lost(facts)
        case Code.MAX_TURNS:
            return _too_few_turns(contract_id, facts)
        case "JOB_STOPPED":
            return Refusal(Code.INVALID_STATE, "This task's job was stopped, and takes no answer.")
        case "BAD_REPLY_TO":
            return drafts.bad_reply_to()
        case _:
            return refusal_of(actor, code, facts)


def refusal_of(actor: Actor, code: str, facts: dict[str, Any]) -> Refusal:
    """Word the refusals that a message and a task's request have in common."""
    match code:
        case Code.RATE_LIMITED:
            return rate_limits.hourly_refusal(
                rate_limits.Meter.MESSAGES, facts["limit"], facts["wait"]
            )
        case Code.NOT_FOUND:
            return Refusal(Code.NOT_FOUND, queries.NOT_FOUND)
        case "UNKNOWN_FILE":
            return attachments.unknown_file(**facts)
        case Code.FILE_LIMIT:
            return limits.contract_is_full(**facts)
        case _:
            return gate_refusal(code, actor.key_id)
