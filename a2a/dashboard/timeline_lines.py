"""A contract's audit entries, as the sentences of its timeline."""

from typing import Any, NamedTuple

from django.template.defaultfilters import pluralize

from a2a.dashboard import states
from audit.actions import Action
from audit.models import Entry
from core.actors import Kind
from core.refusals import Code

_CHANGES: dict[str, tuple[str, str, str]] = {
    Action.CONTRACT_PROPOSED: ("wait", "half", "proposed the contract"),
    Action.CONTRACT_ACCEPTED: ("good", "tick", "accepted"),
    Action.CONTRACT_REJECTED: ("bad", "cross", "rejected the contract"),
    Action.CONTRACT_CANCELLED: ("over", "slash", "cancelled the contract"),
    Action.CONTRACT_CLOSED: ("over", "square", "closed the contract"),
    Action.CONTRACT_EXPIRED: ("over", "clock", "ended the contract at its deadline"),
    Action.MESSAGE_REDACTED: ("over", "slash", "redacted turn"),
    Action.TASK_HELD: ("wait", "pause", "sent a request, held until the contract is active, for"),
    Action.TASK_CLAIMED: ("good", "dot", "claimed"),
    Action.TASK_RELEASED: ("over", "ring", "released"),
    Action.TASK_LAPSED: ("bad", "clock", "ended the lapsed claim on"),
    Action.TASK_CANCELLED: ("over", "slash", "cancelled"),
}
_CAUSES: dict[str, str] = {
    Code.SCHEMA_VALIDATION_ERROR: "the message broke the schema",
    Code.EMPTY_MESSAGE: "the message was empty",
    Code.FILE_LIMIT: "its files were over a limit",
    Code.BODY_TOO_LARGE: "the message was too large",
    Code.RANGE_NOT_SATISFIABLE: "the file ends before the part that it asked for",
    Code.INVALID_STATE: "the state of the contract or its task did not allow it",
    Code.CLAIM_LOST: "its claim on the task was over",
    Code.NOT_FOUND: "not a party, or no such message or file",
    Code.RATE_LIMITED: "it was over a limit",
    Code.MAX_CONTRACTS_REACHED: "it had too many open contracts",
    Code.MAX_TURNS: "no turn was left for an answer",
    Code.NONCE_REPLAY: "the request was a replay",
    Code.INVALID_SIGNATURE: "the signature was wrong",
    Code.SYSTEM_FROZEN: "the kill switch was on",
    Code.AGENT_SUSPENDED: "it was suspended",
}
_ATTEMPTS = {
    "messages": "send a message",
    "tasks": "send a request",
    "accept": "accept",
    "reject": "reject",
    "cancel": "cancel",
    "close": "close the contract",
}
_OPERATIONS = dict.fromkeys(["SendMessage", "SendStreamingMessage"], "send a request")
_UNNAMED_ACTORS: dict[str, str] = {Kind.SYSTEM: "The platform", Kind.STRANGER: "Someone unproved"}


class Line(NamedTuple):
    tone: str
    shape: str
    who: str
    text: str
    reason: str | None = None  # the actor's own words, which are untrusted
    code: str | None = None


def describe(entry: Entry) -> Line:
    who, details = _UNNAMED_ACTORS.get(entry.actor_kind, entry.actor_name), entry.details
    if entry.action == Action.TASK_ENDED:
        state = details["task_state"]
        text = f"ended {_tasks(details)} as {state}"
        return Line(*states.style(state), who, text, details.get("reason"))
    if entry.action != Action.REQUEST_REFUSED:
        tone, shape, text = _CHANGES.get(entry.action, ("over", "ring", entry.action))
        if entry.action == Action.CONTRACT_ACCEPTED and details.get("status") == "active":
            text += ", and the contract is active"
        elif entry.action == Action.MESSAGE_REDACTED:
            text += f" {details.get('turn')}"
        elif state := details.get("settled_as"):
            turn = details["settled_turn"]
            text = f"ended turn {turn} as {state}, and a later request keeps {_tasks(details)} open"
        elif "task_id" in details:
            text += f" {_tasks(details)}"
        return Line(tone, shape, who, text, details.get("reason"))
    attempt = "download a file" if "/files/" in details.get("path", "") else "read"
    if operation := details.get("operation"):
        attempt = _OPERATIONS.get(operation, "read")
    elif details.get("method") not in ("GET", "HEAD"):
        attempt = _ATTEMPTS.get(details.get("path", "").rstrip("/").rpartition("/")[2], "write")
    cause = _CAUSES.get(details.get("code", ""))
    text = f"tried to {attempt}, and was refused" + (f": {cause}" if cause else "")
    return Line("bad", "cross", who, text, code=details.get("code"))


def _tasks(details: dict[str, Any]) -> str:
    # An earlier release wrote one entry for all the tasks that ended together.
    if count := details.get("count"):
        return f"{count} unanswered task{pluralize(count)}"
    return f"task {details['task_id'][:8]}"
