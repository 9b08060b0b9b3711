"""Reports a run's tokens as its task's usage, and refuses model calls past the job's budget."""

import math

from a2a_comms.agent.work import Work
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.protocol.errors import A2AError

# A handler can choose how many tokens it uses, and so spell out private data in the figures that
# its caller sees. Under supervision they are therefore told once, at the end, in these steps.
_SUPERVISED_STEP = 1000
_HOLD = "INSERT INTO held_usage VALUES (?, ?) ON CONFLICT DO UPDATE SET tokens = tokens + ?"


def report(caller: Caller, tokens: int) -> None:
    if not (caller.work and caller.task_id):
        return
    if enforcement.supervision(caller):
        caller.broker.database.rows(_HOLD, caller.correlation_id, tokens, tokens)
    else:
        caller.work.report(tokens=tokens)


def report_held(broker: Broker, work: Work, correlation_id: str) -> None:
    """Report what supervision has held back, now that the owner has decided how the task ends."""
    if work.task_id and (held := take_held(broker, correlation_id)):
        work.report(tokens=math.ceil(held / _SUPERVISED_STEP) * _SUPERVISED_STEP)


def take_held(broker: Broker, correlation_id: str) -> int:
    statement = "DELETE FROM held_usage WHERE correlation_id = ? RETURNING tokens"
    return sum(row["tokens"] for row in broker.database.rows(statement, correlation_id))


def require_some_left(caller: Caller) -> None:
    """Raise `HttpError` if the job's tokens or its money are spent, by any of its agents."""
    work = caller.work
    if not (caller.has_budget and work and work.lease and work.lease.job_id):
        return
    try:
        with work.running():
            work.send_usage()
            job = work.client.job(work.lease.job_id)
    except A2AError as error:
        message = f"The job's budget could not be read ({error.code[:40]})."
        raise HttpError(403, "budget.unknown", message) from None
    most = job.budget.max_tokens
    caller.has_budget = most is not None or job.budget.max_cost is not None
    statement = "SELECT total(tokens) FROM held_usage WHERE correlation_id = ?"
    held = caller.broker.database.row(statement, caller.correlation_id)[0]
    is_used_up = most is not None and (job.totals.usage.tokens or 0) + held >= most
    if is_used_up or job.spent in ("max_tokens", "max_cost"):
        caller.is_budget_spent, caller.model_fault = True, "its job's budget is spent"
        caller.record("limit", {"allowance": "budget", "job": job.id}, redact=False)
        caller.count("budget", refused=True)
        # A model's client would try a 429 again.
        raise HttpError(
            402, "budget.spent", "The job's budget is spent. Answer with what you have."
        )
