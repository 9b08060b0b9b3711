"""A contract's audit entries, as the sentences of its timeline."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize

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
    Action.TASK_CANCELLED: ("over", "slash", "cancelled"),
    Action.TASK_ENDED: ("over", "square", "ended"),
}
_CAUSES: dict[str, str] = {
    Code.SCHEMA_VALIDATION_ERROR: "the message broke the schema",
    Code.EMPTY_MESSAGE: "the message was empty",
    Code.INVALID_STATE: "the contract's state did not allow it",
    Code.NOT_FOUND: "not a party, or no such message",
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
    if entry.action != Action.REQUEST_REFUSED:
        tone, shape, text = _CHANGES.get(entry.action, ("over", "ring", entry.action))
        if entry.action == Action.CONTRACT_ACCEPTED and details.get("status") == "active":
            text += ", and the contract is active"
        elif entry.action == Action.MESSAGE_REDACTED:
            text += f" {details.get('turn')}"
        elif entry.action == Action.TASK_ENDED:
            count = details.get("count")
            text += f" {count} unanswered task{pluralize(count)} as {details.get('task_state')}"
        elif entry.action in (Action.TASK_HELD, Action.TASK_CANCELLED):
            text += f" task {details.get('task_id', '')[:8]}"
        return Line(tone, shape, who, text, details.get("reason"))
    attempt = "read"
    if operation := details.get("operation"):
        attempt = _OPERATIONS.get(operation, "read")
    elif details.get("method") not in ("GET", "HEAD"):
        attempt = _ATTEMPTS.get(details.get("path", "").rstrip("/").rpartition("/")[2], "write")
    cause = _CAUSES.get(details.get("code", ""))
    text = f"tried to {attempt}, and was refused" + (f": {cause}" if cause else "")
    return Line("bad", "cross", who, text, code=details.get("code"))
