"""Changing a task without a message: claiming, reporting, releasing, ending and cancelling.

The body is checked here, and all else happens in sql/36_task_changes.sql.
"""

import json
from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from rest_framework.exceptions import ValidationError

from access import storage_limit
from access.idempotency import Fingerprint
from access.write_gate import gate_refusal, writing_as
from contracts import shared_commits
from contracts.budgets import UsageInput
from contracts.messages.drafts import Claim, ReplyTo
from contracts.messages.sending import MessageRow, claim_lost
from contracts.models import OPEN_TASK_STATES, TaskState
from contracts.shared_commits import Call, Locks
from contracts.tasks.queries import (
    MISSING,
    VIEW_COLUMNS,
    TaskView,
    message_columns,
    message_in,
)
from core import db, locks
from core.actors import Actor
from core.refusals import Code, RateLimited, Refusal
from core.serializers import OPTIONAL, Choice, Input, Positive, Text
from webhooks import feed

END_STATES = (TaskState.COMPLETED.value, TaskState.FAILED.value, TaskState.REJECTED.value)

_COLUMNS = f"replayed, {VIEW_COLUMNS}, {message_columns('earlier')}"


class Action(StrEnum):
    CLAIM = "claim"
    PROGRESS = "progress"
    RELEASE = "release"
    END = "end"
    CANCEL = "cancel"
    ASK_OWNER = "ask_owner"


class Words(Text):
    """An optional short text. A blank one counts as absent."""

    def __init__(self, max_length: int, **options: Any) -> None:
        super().__init__(max_length=max_length, allow_blank=True, **OPTIONAL, **options)

    def run_validation(self, data: Any = None) -> Any:
        text = super().run_validation(data)
        return text if text and text.strip() else None


class ProgressInput(Input):
    claim = Claim(help_text="With it, the lease is renewed.", **OPTIONAL)
    text = Words(settings.A2A_MAX_PROGRESS_LENGTH)
    fraction = Positive(1, or_zero=True, help_text="How much is done.", **OPTIONAL)
    usage = UsageInput(help_text="The task's running total, which never falls.", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs |= attrs.pop("usage", None) or {}
        if all(value is None for value in attrs.values()):
            problem = "is required, unless there is a fraction, usage or a claim"
            raise ValidationError({"text": [problem]})
        return attrs


class ReleaseInput(Input):
    claim = Claim()


class CancelInput(Input):
    reason = Words(settings.A2A_MAX_REASON_LENGTH)


class EndInput(CancelInput):
    state = Choice(END_STATES)
    claim = Claim(**OPTIONAL)
    reply_to = ReplyTo(help_text="The request to settle, if not the claim's.", **OPTIONAL)


_INPUTS: dict[Action, Input] = {
    Action.CLAIM: Input(),
    Action.PROGRESS: ProgressInput(),
    Action.RELEASE: ReleaseInput(),
    Action.END: EndInput(),
    Action.CANCEL: CancelInput(),
}


class _Change(NamedTuple):
    """The fields of the SQL type `a2a.task_change` that a request gives."""

    action: str
    is_faulty: bool = False
    claim: UUID | None = None
    state: str | None = None
    reason: str | None = None
    reply_to: UUID | None = None
    text: str | None = None
    fraction: float | None = None
    tokens: int | None = None
    cost: Decimal | None = None
    via: str | None = None

    def as_row(self) -> tuple[object, ...]:
        limits = settings.A2A_LEASE_SECONDS, settings.A2A_MAX_LAPSES, settings.A2A_PROGRESS_SECONDS
        return (*self, *limits)


class Changed(NamedTuple):
    view: TaskView
    replayed: bool
    claim: str | None
    # If a claimed task has several unanswered requests, this is the oldest.
    earlier_request: MessageRow | None
    is_text_withheld: bool


class NotCancellable(Refusal):
    """The bridge has an error of its own for this."""


async def apply(
    actor: Actor,
    task_id: UUID,
    action: Action,
    fields: Mapping[str, Any],
    fingerprint: Fingerprint,
    *,
    via: str | None = None,
) -> Changed:
    """Make a change once, however often it is sent."""
    change, fault = _Change(action.value, is_faulty=True), None
    try:
        change = _Change(action.value, via=via, **_INPUTS[action].read(fields))
    except Refusal as refusal:
        fault = refusal  # It is raised later, since a repeat and other refusals come first.
    arguments = actor.as_row(), fingerprint.as_row(), task_id, change.as_row()

    # A task can be claimed, ended or cancelled only so often. These two can go on without end.
    if action is Action.RELEASE or (action is Action.PROGRESS and fingerprint.idempotency):
        row = await db.in_thread(None, _apply_as_storage, actor, arguments)
    else:
        call = Call("change_task", _COLUMNS, arguments)
        row = await shared_commits.write(call, Locks(actor.own_id, None, task_id))
    if fault and row["refusal"] == "BAD_DRAFT":
        raise fault
    facts, view = _facts(actor, action, row), TaskView.of(row)
    if action in (Action.CLAIM, Action.PROGRESS):
        feed.wake_task_from_loop(task_id)
    else:
        feed.wake_from_loop([view.caller.id, view.agent.id])
    earlier = message_in(row, "earlier", view.caller)
    is_withheld = facts.get("is_text_withheld", False)
    return Changed(view, bool(row["replayed"]), facts.get("claim"), earlier, is_withheld)


def await_owner(actor: Actor, task_id: UUID, claim: UUID | None) -> UUID | None:
    """Mark a task as waiting for its owner, inside `writing_as`. Return its live claim, if any."""
    change = _Change(Action.ASK_OWNER.value, claim=claim).as_row()
    select = "refusal, facts, (task).contract_id"
    [row] = db.call_rows("try_change", actor.as_row(), task_id, change, select=select)
    live_claim = _facts(actor, Action.ASK_OWNER, row).get("claim")
    locks.note("contracts.Contract", [row["contract_id"]])
    feed.wake_tasks([task_id])
    return UUID(live_claim) if live_claim else None


def _apply_as_storage(actor: Actor, arguments: tuple[Any, ...]) -> db.Row:
    with writing_as(actor):
        [row] = db.call_rows("change_task", *arguments, select=_COLUMNS)
        if not (row["refusal"] or row["replayed"]):
            storage_limit.charge(actor, storage_limit.ROW_BYTES)
    return row


def _facts(actor: Actor, action: Action, row: db.Row) -> dict[str, Any]:
    """Return the facts of an `a2a.task_view`, or raise its refusal."""
    facts: dict[str, Any] = json.loads(row["facts"] or "{}")
    if row["refusal"]:
        raise _refusal(actor, action, row["refusal"], facts)
    return facts


def _refusal(actor: Actor, action: Action, code: str, facts: dict[str, Any]) -> Refusal:
    match code:
        case Code.NOT_FOUND | Code.PURGED:
            return MISSING[code]()
        case Code.FORBIDDEN if action is Action.CANCEL:
            return Refusal(Code.FORBIDDEN, "Only a task's caller can cancel it. End it instead.")
        case Code.FORBIDDEN:
            message = "Only the agent that was asked can do this. The caller can cancel the task."
            return Refusal(Code.FORBIDDEN, message)
        case Code.CLAIM_LOST:
            return claim_lost(facts)
        case Code.INVALID_STATE if facts["state"] in OPEN_TASK_STATES:
            message = f"This task is {facts['state']}: it waits for its caller, and is not working."
            return Refusal(Code.INVALID_STATE, message)
        case Code.INVALID_STATE:
            kind = NotCancellable if action is Action.CANCEL else Refusal
            return kind(Code.INVALID_STATE, f"This task has already ended: it is {facts['state']}.")
        case Code.ALREADY_CLAIMED:
            seconds = int(facts["wait"]) + 1
            message = (
                f"Another worker has this task. Unless renewed, its lease ends in {seconds} s."
            )
            return Refusal(Code.ALREADY_CLAIMED, message)
        case Code.ALREADY_RESPONDED:
            message = "The request in reply_to is settled already, and a later one has followed it."
            return Refusal(Code.ALREADY_RESPONDED, message)
        case Code.RATE_LIMITED:
            what = f"report of a task's progress in {settings.A2A_PROGRESS_SECONDS} s"
            return RateLimited(what, 1, facts["wait"])
        case "BAD_REPLY_TO":
            message = "reply_to must be the id of a request of this task."
            return Refusal(Code.VALIDATION_ERROR, message)
        case _:
            return gate_refusal(code, actor.key_id)
