"""Checks claims: with each reply, on demand, and in a daily sample."""

import random
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from a2a_comms import safe_text
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.tools.calls import Verdict, ask
from a2a_comms.guard.claims import kinds
from a2a_comms.guard.claims.facts import Facts
from a2a_comms.guard.claims.kinds import FALSE, UNVERIFIABLE, ClaimContext, ClaimResult

MAX_CLAIMS = 50
_SAMPLED_DAYS = 7
_CHECKED = "claim.checked"


def check_all(
    caller: Caller, claims: Iterable[Any], contract: str, folder: str = ""
) -> list[ClaimResult]:
    context = ClaimContext(Facts(caller, folder), contract, datetime.now(UTC))
    found = [kinds.check(claim, context) for claim in claims]
    for each in found:
        caller.record(_CHECKED, each._asdict() | {"contract": contract, "folder": folder})
    return found


def check_output(caller: Caller, output: dict[str, Any]) -> Verdict | None:
    claims = output.get("claims") or []
    if len(claims) > MAX_CLAIMS:
        return ask("claim.too_many", f"It makes more than {MAX_CLAIMS} claims, so none is checked.")
    results = check_all(caller, claims, caller.contract_id)
    if not (false := [each for each in results if each.result == FALSE]):
        return None
    told = " ".join(f"{safe_text.as_json(each.claim)[:300]} {each.detail}" for each in false[:3])
    return ask("claim.false", f"It makes a false claim: {told}")


def recheck(broker: Broker, count: int | None) -> list[tuple[str, ClaimResult]]:
    """Check `count` of the last week's claims again, or all. Return each old and new result."""
    since = datetime.now(UTC) - timedelta(days=_SAMPLED_DAYS)
    logged = [
        row
        for row in broker.log.entries(kind=_CHECKED, since=since)
        if row["body"].get("result", UNVERIFIABLE) != UNVERIFIABLE
        and broker.sessions.get(row["session"]).profile in broker.policy.profiles
    ]
    if count is not None:
        logged = random.SystemRandom().sample(logged, min(count, len(logged)))
    found = []
    for row in logged:
        body, caller = row["body"], Caller(broker, row["session"], row["correlation_id"])
        made_at = datetime.fromisoformat(row["at"])
        context = ClaimContext(Facts(caller, body["folder"]), body["contract"], made_at)
        now = kinds.check(body["claim"], context)
        kind = "claim.mismatch" if differs(body["result"], now) else "claim.rechecked"
        caller.record(kind, now._asdict() | {"was": body["result"], "seq": row["seq"]})
        found.append((body["result"], now))
    return found


def differs(was: str, now: ClaimResult) -> bool:
    return now.result not in (was, UNVERIFIABLE)


def sample_daily(broker: Broker) -> None:
    for was, now in recheck(broker, broker.policy.claims.daily_sample):
        if differs(was, now):
            claim = safe_text.as_json(now.claim)
            line = f"A claim that was {was} is now {now.result}. {now.detail} {claim}"
            broker.notices.tell(line, at_once=True)
