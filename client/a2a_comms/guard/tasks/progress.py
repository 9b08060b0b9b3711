"""`/v1/progress`: tells the task's caller how far the work is."""

from a2a_comms.guard.broker import api, enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.tools.calls import Outcome
from a2a_comms.guard.tasks import sending

_MAX_LENGTH = 500


def _progress(caller: Caller, body: api.Body) -> api.Body:
    text, fraction = body.get("text", "").strip(), body.get("fraction")
    if fraction is not None and (isinstance(fraction, bool) or not 0 <= fraction <= 1):
        raise api.malformed("'fraction' is a number from 0 to 1.")
    if len(text) > _MAX_LENGTH or not (text or fraction is not None):
        raise api.malformed(f"Give a 'text' of up to {_MAX_LENGTH} characters, or a 'fraction'.")
    if not (caller.work and caller.task_id):
        return {"sent": False, "reason": "The message is no task, so nobody follows its progress."}
    verdict = sending.combine(sending.other_verdicts(caller, text, "progress"))
    if verdict.outcome == Outcome.ASK:
        # Asking would bury the owner in requests, and even a fraction can spell something out.
        caller.record("progress", body | {"sent": False, "rule": verdict.rule})
        return {"sent": False, "reason": f"{verdict.reason} So its progress is not passed on."}
    verdict = sending.combine([*sending.wall_verdicts(caller, text), verdict])
    api.require(enforcement.enforce(caller, verdict, f"report progress: {text}"))
    caller.record("progress", body | {"sent": True})
    caller.work.progress(text, None if fraction is None else float(fraction))
    return {"sent": True}


PROGRESS = api.Endpoint(_progress, {"text?": str, "fraction?": (int, float)})
