"""Runs the handler on one message, and stores its output."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.guard.answering import briefing, execution, inbox
from a2a_comms.guard.answering.platform import FROZEN, SUSPENDED, Platform
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.files import incoming, outbox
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
_PASSING = (*execution.PASSING, FROZEN, SUSPENDED)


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
    if awaited := execution.awaited_request(caller, result):
        return broker.messages.change(message, stage=Stage.PARKED, request=awaited)
    for request in map(broker.requests.get, dict.fromkeys(caller.asked) if caller.task_id else ()):
        if request.status == Status.OPEN:  # it ends with the task, perhaps before anybody looks
            path, is_written = str(request.path), request.mode == "write"
            execution.advise(caller, unlisted_paths.advice_for(caller, path, is_written=is_written))
    output = execution.output_of(caller, result)
    files = (
        outbox.keep_files(caller, outbox.left_in(caller.folders.outgoing)) if caller.folders else []
    )
    verdicts = execution.verdicts_on(caller, output)
    kept = {name: value for name, value in output.items() if name in ("reply", "close")}
    if caller.media and caller.profile.output == "text":  # such output has no place for their ids
        kept["reply"] = kept.get("reply", {"content": None}) | {"media": caller.media}
    if files:
        kept |= {"reply": kept.get("reply", {"content": None}), "files": files}
    if not kept:
        return broker.messages.change(message, stage=Stage.SENDING, output={}, request=None)
    kept["verdicts"] = verdicts
    return broker.messages.change(message, stage=Stage.COMPOSED, output=kept, request=None)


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

    def shown() -> object:
        return briefing.with_folders(told, caller.folders, paths) if caller.folders else told

    told = briefing.build(caller, platform.me.name, contract, message)
    work.wait(0)
    return execution.execute(caller, shown, stop_reason)
