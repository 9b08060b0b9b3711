"""Forwards one message to the local server, and follows its task until that has an outcome."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from a2a_comms import safe_text
from a2a_comms.agent.answers import FAILED, Answer
from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.front import cancellations, translation
from a2a_comms.front.event_stream import EventStream
from a2a_comms.front.local_agent import LocalAgent, LocalAgentError, Request
from a2a_comms.front.store import Context, Record, Store
from a2a_comms.front.thinning import Room

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

# A request's files are in memory while it is sent, and a message may name one file many times.
MAX_FILE_BYTES = 100 * 1024 * 1024

_LATE = Answer(state="failed", reason="The agent did not answer in time.")
# The caller is told of these faults in its own request, by their JSON-RPC code or HTTP status.
_REFUSALS = {
    -32004: "it asks for something that the server does not support",
    -32005: "it has a media type that the server does not take",
    -32008: "it does not ask for an extension that the server requires",
    -32600: "it is not valid there, or too large",
    -32602: "a value in it is not valid there",
    413: "it is too large",
}
_FIRST_PAUSE, _MAX_PAUSE_SECONDS = 0.02, 2.0
_STREAM_WAIT_SECONDS = 0.2  # A wait for a stream cannot notice a cancellation, so it is short.
_MAX_UNKNOWN_REFERENCES = 20
# A question with no timestamp and no message cannot be told from the last, except by waiting.
_BARE_QUESTION_SECONDS = 3


class Limits(NamedTuple):
    """How long an answer may take, and how large it may be."""

    seconds: float
    room: Room


class _Unfit(LocalAgentError):
    """A request is not sent to the server, for a reason that its caller may hear."""


class ForwardedRequest:
    def __init__(
        self, local: LocalAgent, store: Store, record: Record, work: Work, limits: Limits
    ) -> None:
        self._local, self._store, self._record, self._work = local, store, record, work
        self._start, self._limits = time.monotonic(), limits
        self._task = local.new_task(record.local_task_id, work.task_id)
        self._old_question = frozenset(record.question or ())
        self._reported = ""
        self._has_polled = False

    def answer(self) -> Answer:
        try:
            with ExitStack() as held:
                stream = None if self._record.is_sent else self._send(self._request())
                if stream:
                    held.callback(stream.close)
                # The server gets a contract's messages in order, and the first gives the context.
                self._work.admit_next()
                self._follow(stream)
            self._read_history()
            return self._read_outcome()
        except LocalAgentError as fault:
            return self._failure(fault)

    def _request(self) -> Request:
        if sum(each.size for each in self._work.message.files) > MAX_FILE_BYTES:
            raise _Unfit(f"its files have more than {MAX_FILE_BYTES} bytes together")
        context_id = self._store.context_id(self._work.conversation_id)
        ids = {"contextId": context_id, "taskId": self._record.local_task_id}
        request = translation.to_request(self._work, ids, self._local_ids())
        if not self._may_refer_to(request.message.get("referenceTaskIds", [])):
            raise _Unfit("referenceTaskIds may name only the caller's own tasks")
        return request

    def _local_ids(self) -> dict[str, str]:
        return self._store.local_ids(self._work.message.sender_id)

    def _may_refer_to(self, task_ids: list[str]) -> bool:
        """The server takes all callers for one client, so it would show any of them any task."""
        unknown = set(task_ids) - set(self._local_ids().values())
        tasks = (self._local.new_task(id, self._work.task_id) for id in unknown)
        has_task = (self._retry(partial(self._local.has_task, each)) for each in tasks)
        return len(unknown) <= _MAX_UNKNOWN_REFERENCES and not any(has_task)

    def _send(self, request: Request) -> EventStream | None:
        record, local, task = self._record, self._local, self._task
        if record.local_task_id:
            # A stream brings only what changes from now on, and the caller's should too.
            with suppress(LocalAgentError):
                local.refresh(task)
            task.note_shown(record.streamed_runs)
        stream = None
        try:
            stream = self._retry(lambda: local.send(request, task, self._time_left()))
        except LocalAgentError:
            # A refusal may mean that this message already reached the task, before a crash.
            if not record.local_task_id:
                raise
            local.refresh(task)
            if self._still_asks():
                raise
        self._note_sent()
        return stream

    def _note_sent(self) -> None:
        record, store, task, work = self._record, self._store, self._task, self._work
        with store.changing():
            record.local_task_id, record.is_sent = task.id, task.id is not None
            if task.context_id:
                # If the work is cancelled, the end of its contract may have been reported already.
                has_ended = record.is_cancelled or work.is_cancelled
                sender_id = work.message.sender_id
                used = Context(task.context_id, record.contract_id, sender_id, has_ended)
                store.note_context(work.conversation_id, used)
            if task.id and work.task_id:
                store.note_task(work.task_id, work.message.sender_id, task.id)

    def _follow(self, stream: EventStream | None) -> None:
        """Read the stream while there is one, and otherwise poll."""
        if self._task.state is None:
            self._poll()
        while not self._is_settled():
            self._report()
            if stream and not stream.has_ended and self._time_left():
                self._work.wait(0)
                self._local.follow(stream, self._task, _STREAM_WAIT_SECONDS)
            else:
                self._pause()
                self._poll()

    def _poll(self) -> None:
        self._has_polled = True
        self._retry(partial(self._local.refresh, self._task))

    def _read_history(self) -> None:
        """Fetch what the agent has said between the polls, or has said nowhere else."""
        task = self._task
        read = partial(self._local.refresh, task, with_history=True)
        with suppress(LocalAgentError):
            if task.id and task.is_silent:
                self._retry(read)
            elif task.id and self._has_polled:
                read()  # An answer that is at hand does not wait for a server that is down.
        self._follow(None)  # A task that asks may have gone on since.

    def _is_settled(self) -> bool:
        has_waited = self._has_polled and time.monotonic() > self._start + _BARE_QUESTION_SECONDS
        if self._still_asks() and (self._task.marks or not has_waited):
            return False
        with self._store.lock:
            self._record.question = None
        return self._task.is_settled

    def _still_asks(self) -> bool:
        """Whether the task still shows its old question, as it may just after getting its input."""
        asked = None if self._record.has_gone_on else self._record.question
        return asked is not None and self._task.is_asking and self._task.marks <= set(asked)

    def _report(self) -> None:
        parts = self._task.status["parts"] if self._task.status else ()
        text = " ".join(part["text"] for part in parts if "text" in part)
        if not self._task.is_asking and text != self._reported:
            self._reported = text
            self._work.progress(text)

    def _read_outcome(self) -> Answer:
        task = self._task
        if task.is_asking:
            with self._store.changing():
                self._record.is_asking, self._record.question = True, sorted(task.marks)
                self._record.streamed_runs, self._record.has_gone_on = task.streamed_runs(), False
        turn = task.turn(earlier_ids=self._old_question)
        state, room = task.state or "", self._limits.room
        return translation.to_answer(
            self._work, state, turn, self._local_ids(), room, is_one_text=task.is_one_text
        )

    def _failure(self, fault: LocalAgentError) -> Answer:
        if self._work.is_cancelled:
            raise Cancelled from None
        cancellations.cancel(self._local, self._store, self._record)
        # The server's words are only logged for the owner, since they may reveal its internals.
        message, cause = self._work.message, safe_text.one_line(fault.message)
        log.warning(
            "No answer to turn %d of %s. %s", message.turn_number, message.contract_id, cause
        )
        if not self._time_left():
            return _LATE
        if isinstance(fault, _Unfit):
            return _refused(fault.message)
        if isinstance(fault.number, int) and fault.number in _REFUSALS and not self._record.is_sent:
            return _refused(_REFUSALS[fault.number])
        return FAILED

    def _retry(self, call: Callable[[], T]) -> T:
        """Repeat the call while the server is unavailable."""
        has_warned = False
        while self._time_left():
            try:
                return call()
            except LocalAgentError as fault:
                if not fault.will_pass:
                    raise
                if not has_warned:
                    log.warning("%s Trying again.", safe_text.one_line(fault.message))
                has_warned = True
            self._pause()
        raise LocalAgentError("The time is up.")

    def _pause(self) -> None:
        """Wait a tenth of the time so far, so that polling slows down as an answer takes longer."""
        pause = min(max((time.monotonic() - self._start) / 10, _FIRST_PAUSE), _MAX_PAUSE_SECONDS)
        self._work.wait(min(pause, self._time_left()))

    def _time_left(self) -> float:
        return max(self._start + self._limits.seconds - time.monotonic(), 0)


def _refused(cause: str) -> Answer:
    return Answer(state="failed", reason=f"The agent's server cannot take the request: {cause}.")
