"""Runs a handler once and reads its result, wherever its message came from."""

from collections.abc import Callable
from typing import Any

from a2a_comms import safe_text
from a2a_comms.guard.answering import model_handler, outputs
from a2a_comms.guard.broker import enforcement, pausing
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.tools.calls import Outcome, Verdict
from a2a_comms.guard.claims import verification
from a2a_comms.guard.errors import NoReply
from a2a_comms.guard.memory import access
from a2a_comms.guard.runs import run, unlisted_paths
from a2a_comms.guard.sandbox.supervisor import RunResult
from a2a_comms.guard.state import allowances

PAUSED = "the owner paused the guard"
#: A run that was stopped for one of these reasons is repeated.
PASSING = (run.GRANTED, run.INTERRUPTED, PAUSED)
# Each step sees a handler's whole output once, and may return a verdict on the reply.
_OUTPUT_STEPS = (verification.check_output, access.propose_from_output)
_OVER_BUDGET = "The agent could not finish within the job's budget."
_SEARCHED_LENGTH, _QUOTED_LENGTH = 8000, 120
# A notice is short, and must have room for where to read more.
_TOLD = 280


def obstacle(broker: Broker, profile_name: str) -> str | None:
    """Return why no handler of this profile can start now, as a sentence."""
    if pausing.is_paused(broker):
        return "The guard is paused until /resume or `a2a guard resume`."
    if change := broker.watchdog.stop_reason():
        return change
    return run.low_disk_reason(broker) if broker.profile(profile_name).command else None


def reply_limit(broker: Broker, profile_name: str) -> str | None:
    limit = broker.profile(profile_name).per_hour.replies
    if allowances.wait_for(broker.database, profile_name, "replies", limit):
        return f"The limit of {limit} replies an hour is reached."
    return None


def stopping(broker: Broker) -> str | None:
    return run.INTERRUPTED if broker.stopping.is_set() else None


def execute(
    caller: Caller, briefing: Callable[[], object], stop_reason: Callable[[], str | None]
) -> RunResult:
    """Run the profile's program, or ask its model. `briefing` is called once the sandbox stands."""

    def stdin() -> bytes:
        return f"{safe_text.as_json(briefing())}\n".encode()

    def any_reason() -> str | None:
        return stop_reason() or (PAUSED if pausing.is_paused(caller.broker) else None)

    if model := caller.profile.model:
        result = model_handler.ask(caller, model, stdin(), any_reason)
    else:
        result = run.Run.for_handler(caller).execute(stdin, any_reason)
    return result._replace(stopped=result.stopped or any_reason())


def awaited_request(caller: Caller, result: RunResult) -> str | None:
    """Return the request for a path, if the handler asked for one and then said nothing."""
    is_silent = not result.stopped and (result.code or not result.stdout.strip())
    return caller.asked[-1] if caller.asked and is_silent else None


def output_of(caller: Caller, result: RunResult) -> dict[str, Any]:
    """Return what the handler printed, or raise `NoReply` if it failed."""
    if result.stopped or result.code:
        raise _failure(caller, result)
    try:
        return outputs.read(result.stdout, caller.profile.output)
    except ValueError as error:
        raise NoReply(f"the handler's output is not usable: {error}") from None


def verdicts_on(caller: Caller, output: dict[str, Any]) -> list[Any]:
    """Check the output's claims, store its memory, and return the verdicts on its reply as JSON."""
    found = [step(caller, output) for step in _OUTPUT_STEPS]
    # The reply may be reviewed in a later session, which knows nothing of this one's grants.
    return [verdict[:3] for verdict in (*found, enforcement.supervision(caller)) if verdict]


def restored(verdicts: list[Any]) -> list[Verdict]:
    return [Verdict(Outcome(each[0]), *each[1:]) for each in verdicts]


def advise(caller: Caller, advice: str | None) -> None:
    if advice:
        caller.record("run.advice", {"advice": advice})
        caller.broker.notices.tell(
            f"A handler lacked a path, which a peer may have chosen. {advice}", at_once=True
        )


def report_dropped(
    broker: Broker, correlation_id: str, headline: str | None, why: str, about: dict[str, Any]
) -> None:
    """Log why nothing is sent, as a clause. With a `headline`, the owner is told too."""
    why = broker.wall.redact(why.rstrip("."))
    broker.log.append("reply.dropped", about | {"why": why}, "", correlation_id, redact=False)
    if headline:
        broker.notices.tell(
            f"{headline}: {safe_text.cut(why, _TOLD)}. "
            f"See `a2a guard log --correlation {correlation_id[:8]}`."
        )


def _failure(caller: Caller, result: RunResult) -> NoReply:
    """Say all that is known of the cause, since an exit code or a timeout alone hides it."""
    why = f"was stopped: {result.stopped}" if result.stopped else f"exited with {result.code}"
    if caller.model_fault and caller.model_fault not in why:
        why += f", and {caller.model_fault}"
    printed = [
        run.last_words(caller.broker, each, _SEARCHED_LENGTH).strip()
        for each in (result.stdout, result.stderr)
    ]
    if last := [safe_text.cut(each.splitlines()[-1], _QUOTED_LENGTH) for each in printed if each]:
        why += f". It printed {' and '.join(map(repr, last))}"
    advise(caller, unlisted_paths.advice_from_output(caller, "\n".join(printed)))
    return NoReply(
        f"the handler {why}", for_caller=_OVER_BUDGET if caller.is_budget_spent else None
    )
