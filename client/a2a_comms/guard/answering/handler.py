"""Runs the handler on one message, and stores its output."""

from datetime import UTC, datetime

from a2a_comms import safe_text
from a2a_comms.guard.answering import inbox, model_handler, outputs
from a2a_comms.guard.answering.briefing import build_briefing
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.claims import verification
from a2a_comms.guard.memory import access
from a2a_comms.guard.runs import run
from a2a_comms.guard.sandbox.supervisor import RunResult
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import Status
from a2a_comms.sdk.models import Contract

# Each step sees a handler's whole output once, and may return a verdict on the reply.
_OUTPUT_STEPS = (verification.check_output, access.propose_from_output)


def run_handler(
    platform: Platform, caller: Caller, contract: Contract, message: StoredMessage
) -> StoredMessage:
    broker = caller.broker
    if message.request and broker.requests.get(message.request).status == Status.EXPIRED:
        return drop(caller, message, "nobody answered the handler's request for a path")
    inbox.reconcile(platform, message, caller.profile.transcript_turns)
    message = inbox.screen_message(caller, message, contract)
    if message.stage == Stage.REFUSED:
        return message

    result = _run(platform, caller, contract, message)
    if result.stopped == run.GRANTED or platform.halt_reasons or broker.stopping.is_set():
        return broker.messages.change(message, stage=Stage.WAITING, request=None)
    if result.stopped:
        return drop(caller, message, f"the handler was stopped: {result.stopped}")
    if caller.asked and (result.code or not result.stdout.strip()):
        return broker.messages.change(message, stage=Stage.PARKED, request=caller.asked[-1])
    if result.code:
        return drop(caller, message, f"the handler exited with {result.code}")
    try:
        output = outputs.read(result.stdout, caller.profile.output)
    except ValueError as error:
        return drop(caller, message, f"the handler's output is not usable: {error}")
    verdicts = [verdict[:3] for step in _OUTPUT_STEPS if (verdict := step(caller, output))]
    kept = {name: value for name, value in output.items() if name in ("reply", "close")}
    if not kept:
        return broker.messages.change(message, stage=Stage.DONE)
    # The reply may be reviewed in a later session, which knows nothing of this one's grants.
    if supervision := enforcement.supervision(caller):
        verdicts.append(supervision[:3])
    kept["verdicts"] = verdicts
    return broker.messages.change(message, stage=Stage.COMPOSED, output=kept, request=None)


def drop(caller: Caller, message: StoredMessage, why: str) -> StoredMessage:
    broker = caller.broker
    why = broker.wall.redact(why.rstrip("."))
    caller.record("reply.dropped", {"turn": message.turn, "why": why}, redact=False)
    broker.notices.tell(
        f"No reply to turn {message.turn} from {message.sender}: {why}. "
        f"See `a2a guard log --correlation {message.correlation_id[:8]}`."
    )
    return broker.messages.change(message, stage=Stage.DONE, output=None, request=None)


def _run(
    platform: Platform, caller: Caller, contract: Contract, message: StoredMessage
) -> RunResult:
    def stop_reason() -> str | None:
        if caller.broker.messages.is_done(message.id):
            return "its message was redacted, or its task cancelled"
        is_over = datetime.now(UTC) >= contract.expires_at
        return "its contract expired" if is_over else platform.stop_reason(contract.id)

    told = build_briefing(caller, platform.me.name, contract, message)
    stdin = f"{safe_text.as_json(told)}\n".encode()
    if model := caller.profile.model:
        result = model_handler.ask(caller, model, stdin)
    else:
        result = run.Run.for_handler(caller).execute(stdin, stop_reason)
    return result._replace(stopped=result.stopped or stop_reason())
