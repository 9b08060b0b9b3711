"""Runs the handler on one message, and stores its output."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from a2a_comms import safe_text
from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.guard.answering import briefing, inbox, model_handler, outputs
from a2a_comms.guard.answering.platform import FROZEN, SUSPENDED, Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.claims import verification
from a2a_comms.guard.errors import NoReply
from a2a_comms.guard.files import incoming, outbox
from a2a_comms.guard.memory import access
from a2a_comms.guard.runs import run, unlisted_paths
from a2a_comms.guard.sandbox import folders
from a2a_comms.guard.sandbox.folders import Folders
from a2a_comms.guard.sandbox.supervisor import RunResult
from a2a_comms.guard.state import playgrounds
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import Status
from a2a_comms.sdk.models import Contract

CANCELLED = "its message was redacted, or its task or its contract ended"
# A run that was stopped for one of these reasons is repeated.
_PASSING = (run.GRANTED, run.INTERRUPTED, FROZEN, SUSPENDED)
# Each step sees a handler's whole output once, and may return a verdict on the reply.
_OUTPUT_STEPS = (verification.check_output, access.propose_from_output)
_OVER_BUDGET = "The agent could not finish within the job's budget."
_SEARCHED_LENGTH, _QUOTED_LENGTH = 8000, 120


def run_handler(platform: Platform, work: Work, message: StoredMessage) -> StoredMessage:
    """Screen the message and run the handler once. Raise `NoReply` if the handler fails."""
    broker, contract = platform.broker, work.current_contract()
    if contract.status != "active":
        raise Cancelled
    caller = platform.caller(contract, message.correlation_id, work)
    inbox.reconcile(platform, message, caller.profile.transcript_turns)
    message = inbox.screen_message(caller, message, contract)
    with ExitStack() as cleanup:
        paths: list[Path] = []
        if caller.profile.command and message.stage != Stage.REFUSED:
            parent = broker.policy.places.playgrounds / folders.PARENT
            caller.folders = own = Folders(cleanup.enter_context(playgrounds.scratch(parent)))
            entries, mb = message.withheld.files, caller.profile.resources.files_mb
            paths = incoming.fetch(work, work.message, entries, own, own.incoming, mb)
            message = inbox.screen_files(caller, message, paths)
        if message.stage == Stage.REFUSED:
            return message
        outbox.clear(broker, message.correlation_id)
        result = _run(platform, work, caller, contract, message, paths)
        return _store_output(caller, message, result)


def _store_output(caller: Caller, message: StoredMessage, result: RunResult) -> StoredMessage:
    broker = caller.broker
    if result.stopped == CANCELLED:
        raise Cancelled
    if result.stopped in _PASSING:
        return broker.messages.change(message, stage=Stage.WAITING, request=None)
    if caller.asked and not result.stopped and (result.code or not result.stdout.strip()):
        return broker.messages.change(message, stage=Stage.PARKED, request=caller.asked[-1])
    for request in map(broker.requests.get, dict.fromkeys(caller.asked) if caller.task_id else ()):
        if request.status == Status.OPEN:  # it ends with the task, perhaps before anybody looks
            path, is_written = str(request.path), request.mode == "write"
            _advise(caller, unlisted_paths.advice_for(caller, path, is_written=is_written))
    if result.stopped or result.code:
        raise _failure(caller, result)
    try:
        output = outputs.read(result.stdout, caller.profile.output)
    except ValueError as error:
        raise NoReply(f"the handler's output is not usable: {error}") from None
    files = (
        outbox.keep_files(caller, outbox.left_in(caller.folders.outgoing)) if caller.folders else []
    )
    verdicts = [verdict[:3] for step in _OUTPUT_STEPS if (verdict := step(caller, output))]
    kept = {name: value for name, value in output.items() if name in ("reply", "close")}
    if caller.media and caller.profile.output == "text":  # such output has no place for their ids
        kept["reply"] = kept.get("reply", {"content": None}) | {"media": caller.media}
    if files:
        kept |= {"reply": kept.get("reply", {"content": None}), "files": files}
    if not kept:
        return broker.messages.change(message, stage=Stage.SENDING, output={}, request=None)
    # The reply may be reviewed in a later session, which knows nothing of this one's grants.
    if supervision := enforcement.supervision(caller):
        verdicts.append(supervision[:3])
    kept["verdicts"] = verdicts
    return broker.messages.change(message, stage=Stage.COMPOSED, output=kept, request=None)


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
    _advise(caller, unlisted_paths.advice_from_output(caller, "\n".join(printed)))
    return NoReply(
        f"the handler {why}", for_caller=_OVER_BUDGET if caller.is_budget_spent else None
    )


def _advise(caller: Caller, advice: str | None) -> None:
    if advice:
        caller.record("run.advice", {"advice": advice})
        caller.broker.notices.tell(
            f"A handler lacked a path, which a peer may have chosen. {advice}", at_once=True
        )


def _run(
    platform: Platform,
    work: Work,
    caller: Caller,
    contract: Contract,
    message: StoredMessage,
    paths: list[Path],
) -> RunResult:
    def stop_reason() -> str | None:
        if work.is_cancelled:
            return run.INTERRUPTED if work.is_interrupted else CANCELLED
        if datetime.now(UTC) >= contract.expires_at:
            return "its contract expired"
        return min(platform.halt_reasons.copy(), default=None)

    def stdin() -> bytes:
        shown = briefing.with_folders(told, caller.folders, paths) if caller.folders else told
        return f"{safe_text.as_json(shown)}\n".encode()

    told = briefing.build(caller, platform.me.name, contract, message)
    work.wait(0)
    if model := caller.profile.model:
        result = model_handler.ask(caller, model, stdin(), stop_reason)
    else:
        result = run.Run.for_handler(caller).execute(stdin, stop_reason)
    return result._replace(stopped=result.stopped or stop_reason())
