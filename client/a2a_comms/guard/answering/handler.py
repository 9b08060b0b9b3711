"""Runs the handler on one message, and stores its output."""

from datetime import UTC, datetime

from a2a_comms import safe_text
from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.guard.answering import inbox, model_handler, outputs
from a2a_comms.guard.answering.briefing import build_briefing
from a2a_comms.guard.answering.platform import FROZEN, SUSPENDED, Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.claims import verification
from a2a_comms.guard.errors import NoReply
from a2a_comms.guard.memory import access
from a2a_comms.guard.runs import run
from a2a_comms.guard.sandbox.supervisor import RunResult
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.sdk.models import Contract

CANCELLED = "its message was redacted, or its task or its contract ended"
# A run that was stopped for one of these reasons is repeated.
_PASSING = (run.GRANTED, run.INTERRUPTED, FROZEN, SUSPENDED)
# Each step sees a handler's whole output once, and may return a verdict on the reply.
_OUTPUT_STEPS = (verification.check_output, access.propose_from_output)


def run_handler(platform: Platform, work: Work, message: StoredMessage) -> StoredMessage:
    """Screen the message and run the handler once. Raise `NoReply` if the handler fails."""
    # The contract is read anew, since the handler is told how many turns are left.
    broker, contract = platform.broker, platform.client.contract(message.contract_id)
    if contract.status != "active":
        raise Cancelled
    caller = platform.caller(contract, message.correlation_id, work.task_id)
    inbox.reconcile(platform, message, caller.profile.transcript_turns)
    message = inbox.screen_message(caller, message, contract)
    if message.stage == Stage.REFUSED:
        return message

    result = _run(platform, work, caller, contract, message)
    if result.stopped == CANCELLED:
        raise Cancelled
    if result.stopped in _PASSING:
        return broker.messages.change(message, stage=Stage.WAITING, request=None)
    if result.stopped:
        raise NoReply(f"the handler was stopped: {result.stopped}")
    if caller.asked and (result.code or not result.stdout.strip()):
        return broker.messages.change(message, stage=Stage.PARKED, request=caller.asked[-1])
    if result.code:
        raise NoReply(f"the handler exited with {result.code}")
    try:
        output = outputs.read(result.stdout, caller.profile.output)
    except ValueError as error:
        raise NoReply(f"the handler's output is not usable: {error}") from None
    verdicts = [verdict[:3] for step in _OUTPUT_STEPS if (verdict := step(caller, output))]
    kept = {name: value for name, value in output.items() if name in ("reply", "close")}
    if not kept:
        return broker.messages.change(message, stage=Stage.SENDING, output={}, request=None)
    # The reply may be reviewed in a later session, which knows nothing of this one's grants.
    if supervision := enforcement.supervision(caller):
        verdicts.append(supervision[:3])
    kept["verdicts"] = verdicts
    return broker.messages.change(message, stage=Stage.COMPOSED, output=kept, request=None)


def _run(
    platform: Platform, work: Work, caller: Caller, contract: Contract, message: StoredMessage
) -> RunResult:
    def stop_reason() -> str | None:
        if work.is_cancelled:
            return run.INTERRUPTED if work.is_interrupted else CANCELLED
        if datetime.now(UTC) >= contract.expires_at:
            return "its contract expired"
        return min(platform.halt_reasons.copy(), default=None)

    told = build_briefing(caller, platform.me.name, contract, message)
    stdin = f"{safe_text.as_json(told)}\n".encode()
    work.wait(0)
    if model := caller.profile.model:
        result = model_handler.ask(caller, model, stdin, stop_reason)
    else:
        result = run.Run.for_handler(caller).execute(stdin, stop_reason)
    return result._replace(stopped=result.stopped or stop_reason())
