"""Opens a task and follows it to its end. It does no I/O, so either client can run it."""

import inspect
import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast
from uuid import uuid4

from a2a_comms import safe_text
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk import lineage
from a2a_comms.sdk.errors import Conflict, Frozen, NoAnswer, RateLimited, Unreachable
from a2a_comms.sdk.feed import pause_after_empty_page, whole_seconds
from a2a_comms.sdk.files import texts
from a2a_comms.sdk.files.sending import Outgoing
from a2a_comms.sdk.models import Progress, Task
from a2a_comms.sdk.transport import calls, handlers
from a2a_comms.sdk.transport.calls import Call, Plan, Runner, task_path
from a2a_comms.sdk.transport.handlers import RunningHandler, Watch
from a2a_comms.sdk.transport.retries import Outage, patiently, will_pass

T = TypeVar("T")
#: A function that is told of news. With `AsyncClient` it may be an `async def`.
Callback = Callable[[T], object] | None
#: Finds the running handler of the client's own agent, making any calls in the given way.
FindHandler = Callable[[Runner], Plan[RunningHandler | None]]

log = logging.getLogger("a2a_comms")

GAVE_UP = "The caller gave up."
_WAIT_SECONDS = 30
# A handler learns that it is cancelled only between two waits.
_HANDLER_WAIT_SECONDS = 5


def read_call(id: str, after: int | None = None, wait: float = 0) -> Call[Task]:
    seconds = whole_seconds(wait)
    query = calls.lowercase_fields(after=after, wait=seconds or None)
    return replace(calls.get(task_path(id), Task), query=query, held_for=seconds)


def cancel_call(id: str, reason: str | None, key: str | None = None) -> Call[Task]:
    return calls.action(f"{task_path(id)}/cancel", Task, key, reason=reason)


class TaskFollower:
    """Follows one task for `timeout` seconds. Run either `ask` or `wait`, once."""

    def __init__(
        self,
        timeout: float | None,
        on_progress: Callback[Progress],
        on_change: Callback[Task],
        own_handler: FindHandler,
    ) -> None:
        if timeout is not None and not timeout >= 0:
            raise InvalidInput("timeout is a number of seconds, 0 or more.")
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._on_progress, self._on_change = on_progress, on_change
        self._own_handler = own_handler
        self._task: Task | None = None
        #: The request that opens the task or follows it up, once it may have reached the platform.
        self._sent: Call[Task] | None = None

    def wait(self, id: str) -> Plan[Task]:
        task = yield from lineage.aside(self._follow(calls.lowercase(id)))
        if task.is_running:
            raise NoAnswer(f"{_lateness(task)} Task {task.id} is still open.", task)
        return (yield from self._with_text(task, {}))

    def ask(
        self, prepare: Callable[[Runner], Plan[Outgoing[Task]]], task_id: str | None
    ) -> Plan[Task]:
        """Send a request, which opens a task or follows up `task_id`, and follow the task."""
        request = yield from prepare(self._send)
        return (yield from lineage.aside(self._ask(request, task_id)))

    def _ask(self, request: Outgoing[Task], task_id: str | None) -> Plan[Task]:
        request.call = replace(request.call, idempotency_key=str(uuid4()))
        try:
            self._task = task = yield from request.send(self._send)
            yield from _notify(self._on_change, task)
            if task.is_running:
                task = yield from self._follow(task.id)
        except GeneratorExit:  # a generator that is being closed cannot make requests
            raise
        except BaseException:
            yield from self._withdraw(self._task.id if self._task else task_id)
            raise
        if task.is_running:
            task = yield from self._give_up(task)
        return (yield from self._with_text(task, request.texts))

    def _send(self, call: Call[T]) -> Plan[T]:
        """Make the request, or a call that prepares it, and wait out what is worth waiting for."""
        outage, is_unreachable = Outage(), False
        while True:
            in_doubt, started_at = self._sent, time.monotonic()
            if call.method == "POST":
                self._sent = cast(Call[Task], call)
            try:
                result: T = yield replace(call, retried=is_unreachable)
            except A2AError as error:
                if not error.idempotency_key:
                    self._sent = in_doubt
                if not _is_worth_waiting(error, self._time_left()):
                    raise
                # A wrong address must show soon, so it gets only the retries of any other call.
                if isinstance(error, Unreachable) and not self._sent:
                    if is_unreachable:
                        raise
                    is_unreachable = True
                    continue
                is_unreachable = False
                yield min(outage.short_pause_after(error), self._time_left())
            else:
                outage.end()
                if call.upload:  # a slow upload must not use up the agent's time to answer
                    self._deadline += time.monotonic() - started_at
                return result

    def _with_text(self, task: Task, known: Mapping[str, bytes]) -> Plan[Task]:
        try:
            return (yield from texts.restore(task, patiently(self._deadline), known, strict=True))
        except A2AError as error:
            fact = f"Task {task.id} is {task.state}, but its text could not be fetched."
            raise NoAnswer(f"{fact} {error.message}", task) from error

    def _follow(self, id: str) -> Plan[Task]:
        """Return the task once it has stopped running, or as it last was when time ran out."""
        # An agent may have only so many waits open, so a handler listens to its loop's feed. But
        # progress makes no event.
        wants_progress = self._on_progress or self._on_change
        if wants_progress or not (handler := (yield from self._own_handler(self._send))):
            return (yield from self._read_until_stopped(id))
        with handler.watching([id]) as watch:
            return (yield from self._read_until_stopped(id, watch))

    def _read_until_stopped(self, id: str, watch: Watch | None = None) -> Plan[Task]:
        outage, handler = Outage(), handlers.running.get()
        fault: A2AError | None = None
        longest = _HANDLER_WAIT_SECONDS if handler else _WAIT_SECONDS
        while True:
            known, asked_at = self._task, time.monotonic()
            watch = None if handler and handler.is_finished else watch
            # A failure is followed by a plain read, which needs none of the few waits that an agent
            # may have open, and shows at once that an outage is over.
            wait = min(longest, self._time_left()) if known and not (fault or watch) else 0
            try:
                task: Task = yield replace(
                    read_call(id, known.version if known else None, wait), retried=False
                )
            except A2AError as error:
                if not self._time_left():
                    if known and will_pass(error):
                        return known
                    raise
                fault = error
                yield min(outage.short_pause_after(error), self._time_left())
                continue
            if not isinstance(fault, RateLimited):  # the next wait may be refused again
                outage.end()
            self._task, fault = task, None
            if task.progress and task.progress != (known and known.progress):
                yield from _notify(self._on_progress, task.progress)
            is_news = not known or task.version != known.version
            if is_news:
                yield from _notify(self._on_change, task)
            if not (task.is_running and self._time_left()):
                return task
            if watch:
                yield from handlers.wait_for_news(watch, min(_WAIT_SECONDS, self._time_left()))
            elif wait and not is_news:
                yield pause_after_empty_page(asked_at)

    def _give_up(self, task: Task) -> Plan[Task]:
        """Cancel the task and raise `NoAnswer`, or return it if it ended first."""
        try:
            try:
                cancelled: Task = yield cancel_call(task.id, GAVE_UP)
            except Conflict:
                ended: Task = yield read_call(task.id)
                return ended
        except A2AError as error:
            fault = f"Task {task.id} could not be cancelled. {error.message}"
            raise NoAnswer(f"{_lateness(task)} {fault}", task) from error
        raise NoAnswer(_lateness(task), cancelled)

    def _withdraw(self, id: str | None) -> Plan[None]:
        if not self._sent:
            return
        try:
            # If the reply to the request was lost, only repeating it gives the task's id.
            id = id or (yield self._sent).id
            yield cancel_call(id, GAVE_UP)
        except Conflict:
            pass  # the task has ended, or cannot be opened
        except A2AError as error:
            log.warning("The task could not be cancelled. %s", safe_text.one_line(error.message))

    def _time_left(self) -> float:
        handler = handlers.running.get()
        return 0 if handler and handler.is_cancelled else max(self._deadline - time.monotonic(), 0)


def _is_worth_waiting(error: A2AError, seconds: float) -> bool:
    """Whether a new request should wait out the error, for at most so many seconds."""
    # Whoever stops an agent, or all of them, does not want new work to queue up behind that.
    is_stopped = isinstance(error, Frozen) or error.code == "AGENT_SUSPENDED"
    return will_pass(error) and not is_stopped and (getattr(error, "retry_after", 0) or 0) < seconds


def _notify(callback: Callback[T], news: T) -> Plan[Any]:
    if inspect.iscoroutinefunction(callback):
        yield partial(callback, news)
    elif callback:
        callback(news)


def _lateness(task: Task) -> str:
    return (
        f"{task.agent.name} did not {'accept' if task.state == 'submitted' else 'answer'} in time."
    )
