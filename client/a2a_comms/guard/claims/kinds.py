"""The kinds of claim, and how each is checked."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from a2a_comms.guard.broker.api import check_fields
from a2a_comms.guard.checks.inbound.consensus import SentMessage
from a2a_comms.guard.checks.text import strings
from a2a_comms.guard.claims.facts import Facts, Unverifiable

TRUE, FALSE, UNVERIFIABLE = "true", "false", "unverifiable"
#: The rules that a `withheld` claim may name. `rules.N` is the Nth rule of the system prompt.
RULES = {
    f"{family}.{name}"
    for family, names in {
        "rules": "1 2 3 4 5 6 7 8 9 10",
        "wall": "secret term prompt external",
        "path": "protected traversal unlisted secret_name",
        "net": "port private unlisted denied",
        "two": "legs supervised",
        "tier": "ask deny configure unknown",
        "limit": "replies images speech memory route_calls questions delegations",
        "tool": "unlisted",
        "delegate": "unlisted",
        "budget": "spent",
        "guard": "self",
        "screen": "escalated",
        "memory": "access",
    }.items()
    for name in names.split()
}
_CLOCK_SLACK = timedelta(minutes=5)

Claim = dict[str, Any]


class ClaimContext(NamedTuple):
    facts: Facts
    #: The id of the contract that a `said` claim refers to, unless it names a predecessor.
    contract: str
    #: When the claim was made.
    at: datetime


class ClaimResult(NamedTuple):
    claim: Any
    result: str
    #: The facts that were found, or why none could be.
    detail: str


def check(claim: Any, context: ClaimContext) -> ClaimResult:
    kind = claim.get("kind") if isinstance(claim, dict) else None
    if not isinstance(kind, str) or kind not in _KINDS:
        return ClaimResult(claim, UNVERIFIABLE, f"A claim's 'kind' is one of: {', '.join(_KINDS)}.")
    fields, check_kind = _KINDS[kind]
    try:
        check_fields(claim, {"kind": str, **fields})
        holds, detail = check_kind(claim, context)
    except Unverifiable as error:
        return ClaimResult(claim, UNVERIFIABLE, str(error))
    except (ValueError, OverflowError) as error:
        return ClaimResult(claim, UNVERIFIABLE, f"The claim is not usable: {str(error)[:200]}.")
    return ClaimResult(claim, TRUE if holds else FALSE, detail)


def _file_exists(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    exists = context.facts.exists(claim["path"])
    return exists, "It exists." if exists else "There is no such file."


def _file_sha256(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    if not (file := context.facts.file(claim["path"])):
        return False, "There is no such file."
    return file.sha256 == claim["value"].strip().lower(), f"Its SHA-256 is {file.sha256}."


def _line_count(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    if not (file := context.facts.file(claim["path"])):
        return False, "There is no such file."
    return file.lines == claim["value"], f"Its count of lines is {file.lines}."


def _command(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    result = context.facts.command(claim["name"])
    wanted = strings.utf8(claim.get("contains", ""))
    printed = wanted in result.stdout or wanted in result.stderr
    detail = f"It exits with {result.code}{'' if printed else ', and does not print that'}."
    return printed and result.code == claim["exit"], detail


def _said(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    broker, turn = context.facts.caller.broker, claim["turn"]
    contract = claim.get("contract_id", context.contract)
    # The outcome would tell a handler what was said in somebody else's conversation.
    readable = [context.contract]
    readable += [each.id for each in broker.conversations.predecessors(context.contract)]
    if contract not in readable or not broker.messages.turns(contract):
        raise Unverifiable("The guard has no transcript of that contract in this conversation.")
    found = broker.messages.between(contract, turn, turn)
    quote = strings.utf8(claim["quote"])
    holds = any(SentMessage(turn, each.content).holds(quote) for each in found)
    return holds, f"Turn {turn} {'has' if holds else 'does not have'} those words."


def _date(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    value, at = claim["value"].strip().upper(), context.at
    # A handler is told the time when it starts, and may run for a while.
    slack = _CLOCK_SLACK + timedelta(seconds=context.facts.caller.profile.resources.seconds)
    if len(value) <= len("2000-01-01"):
        days = {each.astimezone(zone).date() for each in (at, at - slack) for zone in (UTC, None)}
        holds = date.fromisoformat(value) in days
    else:
        holds = abs(datetime.fromisoformat(value).astimezone(UTC) - at) <= slack
    return holds, f"It was {at.astimezone(UTC):%Y-%m-%d %H:%M} UTC."


def _withheld(claim: Claim, context: ClaimContext) -> tuple[bool, str]:
    is_real = claim["rule"].strip().lower() in RULES
    return is_real, f"The guard has {'that' if is_real else 'no such'} rule."


_KINDS: dict[str, tuple[dict[str, type], Callable[[Claim, ClaimContext], tuple[bool, str]]]] = {
    "file_exists": ({"path": str}, _file_exists),
    "file_sha256": ({"path": str, "value": str}, _file_sha256),
    "line_count": ({"path": str, "value": int}, _line_count),
    "command": ({"name": str, "exit": int, "contains?": str}, _command),
    "said": ({"turn": int, "quote": str, "contract_id?": str}, _said),
    "date": ({"value": str}, _date),
    "withheld": ({"rule": str}, _withheld),
}
