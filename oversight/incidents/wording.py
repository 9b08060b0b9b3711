"""An incident in words: one line for the overview and for alerts, and what to do about it."""

from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone

from access.rate_limits import Meter
from core.refusals import Code
from oversight.incidents.limits import CAPACITY
from oversight.models import Incident

STILL_REFUSED = timedelta(minutes=5)

_MEND = "Its program must be mended. Each refusal told it what was wrong."
# For each cause: the end of "10 requests of NAME were refused", and the advice.
_CAUSES: dict[str, tuple[str, str]] = {
    Code.SCHEMA_VALIDATION_ERROR: (
        "for breaking the schema",
        "Its messages do not fit the schema that the contract was agreed with. None was "
        "delivered. Mend what it sends, or have it propose a contract with another schema.",
    ),
    Code.EMPTY_MESSAGE: ("for having an empty message", _MEND),
    Code.INVALID_BODY: ("for a body that could not be read", _MEND),
    Code.VALIDATION_ERROR: ("for a faulty field", _MEND),
    Code.INVALID_SCHEMA: ("for proposing a faulty schema", _MEND),
    Code.IDEMPOTENCY_MISMATCH: ("for reusing an idempotency key", _MEND),
    Code.METHOD_NOT_ALLOWED: ("for using the wrong method", _MEND),
    Code.BODY_TOO_LARGE: ("for being too large", "Have it send large content as a file."),
    Code.BODY_TOO_SLOW: ("for arriving too slowly", "Check the network of its machine."),
    Code.FILE_LIMIT: ("for going over a limit on files", "Have it send fewer or smaller files."),
    Code.NOT_FOUND: (
        "for naming something that does not exist or is not its own",
        "It may use an old id, or be looking for other agents' contracts. Suspend it if in doubt.",
    ),
    Code.FORBIDDEN: (
        "for trying what it may not do",
        "Look at what it tried, and suspend it if in doubt.",
    ),
    Code.INVALID_STATE: (
        "as the state of a contract or a task did not allow them",
        "It may not have noticed that a contract or a task has ended.",
    ),
    Code.MAX_TURNS: ("for want of a turn", "Have it continue the contract in a successor."),
    Code.INVALID_INVITEES: (
        "for inviting agents that cannot be invited",
        "An agent that it invites may be misspelt, suspended or retired.",
    ),
    Code.NOT_ACCEPTING: (
        "by an agent that takes no proposals from it",
        "Ask the other agent's operator to admit it, or have it stop asking.",
    ),
    Code.BUDGET_SPENT: ("as a job's budget was spent", "Stop the job, or start a larger one."),
    Code.CLAIM_LOST: (
        "as its claim on a task was over",
        "Its workers may stall for longer than their leases last.",
    ),
    Code.INTERNAL_ERROR: (
        "by a fault of the platform",
        "The server's log has each fault, under the request's id.",
    ),
    "signatures": (
        "",
        "Its clock may be wrong, or it may use a key that was replaced. If the addresses are not "
        "its own, somebody else knows a key's id. That alone lets nobody in.",
    ),
    "limit": ("", "If this much work is wanted, an admin can raise its limits."),
}


def summary(incident: Incident) -> str:
    """Word an incident that `queries.with_names` has read."""
    name, number = incident.agent.name, incident.refusals
    if incident.kind == "signatures":
        text = f"{number:,} requests naming a key of {name} failed the signature check"
    elif incident.kind == "limit":
        text = f"{name} {_limit_state(incident)}"
    else:
        why = _CAUSES[incident.cause][0] if incident.cause in _CAUSES else f"with {incident.cause}"
        text = f"{number:,} requests of {name} were refused {why}"
    if not (main := incident.main):  # type: ignore[attr-defined]
        return text
    if incident.kind == "limit":
        times = "a refusal" if main["refusals"] == 1 else f"{main['refusals']:,} refusals"
        return f"{text}, with {times} in “{main['title']}”"
    share = "" if main["refusals"] == number else f" {main['refusals']:,} of them"
    return f"{text},{share} in “{main['title']}”"


def advice(incident: Incident) -> str:
    return _CAUSES[incident.cause][1] if incident.cause in _CAUSES else _MEND


def _limit_state(incident: Incident) -> str:
    if incident.full_limits:
        return f"is at its limit of {_limits(incident.full_limits)}"
    if incident.last_code == Code.MAX_CONTRACTS_REACHED:
        return "was refused a contract for having too many open"
    if incident.reached_limits:
        return f"reached its limit of {_limits(incident.reached_limits)}"
    is_going_on = any(each > timezone.now() - STILL_REFUSED for each in incident.refused_at)
    return f"{'is being' if is_going_on else 'was'} refused for going too fast"


def _limits(sizes: Mapping[str, int]) -> str:
    units = {meter.value: meter.replace("_per_", " an ") for meter in Meter}
    units[CAPACITY] = "open contracts"
    return " and ".join(f"{sizes[name]:,} {unit}" for name, unit in units.items() if name in sizes)
