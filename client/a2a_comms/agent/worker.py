"""Takes one work to its end: claims it, runs the handler, stores the answer, and posts it."""

import hashlib
import logging
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar

from a2a_comms import safe_text
from a2a_comms.agent.answers import FAILED, PROGRESS_TYPES, Answer
from a2a_comms.agent.behaviour import Behaviour
from a2a_comms.agent.context import LoopContext
from a2a_comms.agent.intake import history
from a2a_comms.agent.intake.successors import Successors
from a2a_comms.agent.schedule import Schedule
from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import Conflict, CursorUnusable, NotFound, Refused
from a2a_comms.sdk.files import limits, sources
from a2a_comms.sdk.files.sources import OpenFile
from a2a_comms.sdk.models import Contract, File, Message
from a2a_comms.sdk.transport.retries import is_final
from a2a_comms.sdk.transport.streams import Transfer

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

# The platform fails a task at its third lapse. A restart releases a crashed run's claims before
# they lapse, so the loop keeps the same count.
_MAX_CRASHES = 3
# The contract or the task has ended, or another answer has gone out under the same key.
_TOO_LATE = ("INVALID_STATE", "NOT_FOUND", "PURGED", "IDEMPOTENCY_MISMATCH")
# Progress may use half of the feed's allowance, which is ten times the minute's.
_REPORTS_PER_REQUEST = 5
# An answer's files are copied at once up to this size, and beyond it after a look at the limits.
_COPIED_UNASKED_BYTES = 100 * 1024 * 1024


class Worker:
    """Threads share it, each with a work of its own."""

    def __init__(
        self, context: LoopContext, behaviour: Behaviour, successors: Successors, schedule: Schedule
    ) -> None:
        self._context, self._behaviour, self._schedule = context, behaviour, schedule
        self._client, self._store, self._successors = context.client, context.store, successors

    def process(self, work: Work) -> None:
        """If the loop stops meanwhile, what is unfinished stays in the store for the next start."""
        try:
            if self._begin(work):
                self._finish(work)
        except Cancelled:
            if work.is_interrupted:
                return
        finally:
            if work.lease:
                work.lease.close()
        # A task that another worker has may come back, so the count of its crashes is kept.
        if not (work.lease and work.lease.is_taken and work.answer is None):
            self._store.forget(work.message.id)

    def _begin(self, work: Work) -> bool:
        """Find out whether the message awaits this agent's answer, and claim it if it is a task."""
        try:
            work.contract = contract = self._persist(work, partial(self._read_contract, work))
        except NotFound:
            return False
        if work.answer is None:
            if not self._persist(work, partial(self._successors.serves, contract)):
                if work.task_id:
                    log.info("Left task %s: its contract is not served here.", work.task_id)
                return False
            if not work.lease:
                return self._persist(work, partial(self._is_unanswered, work))
            if not (request := self._persist(work, work.lease.take)):
                return False
            work.message = request
        if work.lease:
            work.lease.keep(work.message, partial(self._note_claim, work), self._report_seconds)
        return True

    def _read_contract(self, work: Work) -> Contract:
        """A task's claim tells whether it is still open. For a plain message, the contract does."""
        id, known = work.message.contract_id, self._context.contracts
        if work.lease and (contract := known.get(id)):
            return contract
        if (contract := self._client.contract(id)).status == "active":
            known[id] = contract
        work.contract_read_at = time.monotonic()
        return contract

    def _is_unanswered(self, work: Work) -> bool:
        message, contract = work.message, work.contract
        if contract.status != "active" or contract.current_turns == message.turn_number:
            return contract.status == "active"
        later = self._client.messages(contract.id, after_turn=message.turn_number, with_text=False)
        return all(history.answered_by(each, work.agent_id) != message.id for each in later)

    def _finish(self, work: Work) -> None:
        sent = refusal = None
        try:
            if work.answer is None:
                work.answer = self._answer(work)
            self._persist(work, work.send_usage)  # a task that has ended takes no more
            sent, refusal = self._post(work, work.answer)
        except Cancelled:
            if work.is_interrupted:
                raise
        self._schedule.reserve.note(work.message.sender_id, was_answered=sent is not None)
        self._persist(work, partial(self._behaviour.on_done, work, sent, refusal), to_the_end=True)

    def _answer(self, work: Work) -> Answer:
        if work.is_cancelled:
            raise Cancelled
        try:
            self._persist(work, work.fetch_text)
        except A2AError as error:
            if not is_final(error):
                raise
            return self._keep(work, _failure(work, f"Its text is missing. {error.message}"))
        if self._store.start(work.message, work.task_id, work.claim) < _MAX_CRASHES:
            return self._keep(work, self._run_handler(work))
        crashes = f"The program crashed {_MAX_CRASHES} times while it had it."
        return self._keep(work, _failure(work, crashes))

    def _keep(self, work: Work, answer: Answer) -> Answer:
        """Return the stored copy of the answer, which the handler cannot change any more."""
        usage = work.lease.usage.unsent() if work.lease else None
        try:
            files = sources.pinned(answer.files)
            if sum(file.size for file in files) > _COPIED_UNASKED_BYTES:
                self._require_within_limits(files)
            return self._store.keep_answer(work.message, answer._replace(files=files, usage=usage))
        except CursorUnusable:
            raise
        except Refused as refusal:
            failure = _refused(work, answer, refusal)
        except Exception as error:
            failure = _failure(work, f"The answer cannot be sent. {error}")
        return self._store.keep_answer(work.message, failure._replace(usage=usage))

    def _require_within_limits(self, files: list[OpenFile | File]) -> None:
        """Spare the disk a copy of what would be refused. In an outage, the files are kept."""
        try:
            sizes = self._client.status().limits
        except A2AError:
            return
        if sizes:
            limits.require_files(files, sizes)

    def _run_handler(self, work: Work) -> Answer:
        try:
            with work.running():
                return self._behaviour.handle(work)
        except BaseException as error:
            if _stops_the_program(error):
                raise
            if work.is_cancelled:
                raise Cancelled from None
            if isinstance(error, A2AError):
                return _failure(work, error.message)
            return _failure(work, f"The handler raised {error!r}.", error)

    def _post(self, work: Work, answer: Answer) -> tuple[Message | None, A2AError | None]:
        sent = refusal = None
        if answer.is_message:
            try:
                sent = self._deliver(work, partial(self._send, work, answer))
            except A2AError as error:
                if not is_final(error):
                    raise
                refusal, answer = error, _refused(work, answer, error)
            else:
                outcome = f", as {answer.state}" if answer.state else ""
                log.info("Answered %s%s.", _name(work), outcome)
                if sent.notice:
                    log.warning("%s", safe_text.one_line(sent.notice))
        if not sent or (work.task_id and answer.message_type in PROGRESS_TYPES):
            with suppress(Cancelled) if sent or refusal else nullcontext():
                self._end(work, answer)
        return sent, refusal

    def _end(self, work: Work, answer: Answer) -> None:
        """Settle the message with no content. A plain message's sender hears only of a failure."""
        state, reason = answer.state or "completed", answer.reason
        note = Answer(reason or FAILED.reason, state=state)
        try:
            if id := work.task_id:
                end = partial(self._client.end_task, id, state, reason, reply_to=work.message.id)
                task = self._deliver(work, lambda: end(claim=work.claim))
                log.info("Ended %s, as %s.", _name(work), state)
                if answer.state and not task.has_ended:
                    # The task goes on with a later request, so its end will not show this failure.
                    self._persist(work, partial(self._send, work, note, is_claimed=False))
            elif answer.state:
                self._deliver(work, partial(self._send, work, note))
        except A2AError as error:
            if not is_final(error):
                raise
            cause = safe_text.one_line(error.message)
            log.warning("The sender of %s could not be told. %s", _name(work), cause)

    def _send(self, work: Work, answer: Answer, *, is_claimed: bool = True) -> Message:
        message, claim = work.message, work.claim if is_claimed else None
        # A task's request may need a second reply, after one that was only progress.
        suffix = f"-{hashlib.sha256(claim.encode()).hexdigest()[:16]}" if claim else ""

        def stop_if_cancelled(transfer: Transfer) -> None:
            # A resumed answer may be what ended its task, and repeating it shows whether it was.
            if work.is_interrupted or (work.is_cancelled and not work.is_resumed):
                raise Cancelled

        return self._client.send(
            message.contract_id,
            answer.content,
            files=answer.files,
            extras=answer.extras,
            on_upload=stop_if_cancelled,
            message_type=answer.message_type,
            reply_to=message.id,
            task_state=answer.state,
            claim=claim,
            idempotency_key=f"answer-{message.id}{suffix}",
        )

    def _deliver(self, work: Work, post: Callable[[], T]) -> T:
        """Post, with a new claim if need be. Raise `Cancelled` if it is too late for that."""

        def attempt() -> T:
            while True:
                claim = work.claim
                try:
                    return post()
                except (Conflict, NotFound) as refusal:
                    if refusal.code == "CLAIM_LOST" and work.lease:
                        work.lease.recover(claim)
                    elif refusal.code not in _TOO_LATE:
                        raise
                if work.claim == claim or work.is_cancelled:
                    raise Cancelled

        return self._persist(work, attempt)

    def _persist(self, work: Work, action: Callable[[], T], *, to_the_end: bool = False) -> T:
        return self._context.feed.persist(action, None if to_the_end else work.wait)

    def _note_claim(self, work: Work) -> None:
        if work.lease and work.lease.is_lost:
            work.cancel()
        elif work.claim:
            self._store.note_claim(work.message, work.claim)

    def _report_seconds(self) -> float:
        """Return the time between a task's reports, which grows when many tasks run."""
        per_minute = self._context.feed.me.limits.requests_per_minute.limit
        running = len(self._schedule.running)
        return max(1, running * 60 / (per_minute * _REPORTS_PER_REQUEST) if per_minute else 0)


def _name(work: Work) -> str:
    return safe_text.one_line(f"turn {work.message.turn_number} of {work.message.contract_id}")


def _failure(work: Work, cause: str, error: BaseException | None = None) -> Answer:
    """Tell the owner the cause, which the caller must not learn."""
    log.error("No answer to %s. %s", _name(work), safe_text.one_line(cause), exc_info=error)
    return FAILED


def _refused(work: Work, answer: Answer, error: A2AError) -> Answer:
    """Return the failure that takes the place of an answer that the platform does not take."""
    _failure(work, f"The answer was refused. {error.message}")
    # A refusal may quote the answer, so the caller is told only its code and any limit.
    reason = f"The platform refused the agent's answer: {error.code}."
    if error.code == "BODY_TOO_LARGE":
        reason += f" {error.message}"
    elif isinstance(error, Refused) and error.code == "FILE_LIMIT":
        reason += f" Its files are past the limit {error.raw.get('limit')}."
    return Answer(state=answer.state or "failed", reason=answer.reason or reason)


def _stops_the_program(error: BaseException) -> bool:
    """Whether this is Ctrl-C, or the exit of a signal's handler, rather than the handler's own."""
    if isinstance(error, Exception) or threading.current_thread() is not threading.main_thread():
        return False
    installed = {getattr(signal.getsignal(e), "__code__", None) for e in signal.valid_signals()}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, KeyboardInterrupt) or any(each.f_code in installed for each in frames)
