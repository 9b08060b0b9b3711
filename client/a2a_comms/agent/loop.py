"""The one loop that answers for an agent: it accepts invitations, claims, and answers or ends.

One thread follows the feed, one makes the requests that are due, and one starts the handlers.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue

from a2a_comms.agent.behaviour import Behaviour
from a2a_comms.agent.context import LoopContext
from a2a_comms.agent.intake.events import EventReader
from a2a_comms.agent.intake.invitations import Invitations
from a2a_comms.agent.intake.successors import Successors
from a2a_comms.agent.intake.task_list import TaskList
from a2a_comms.agent.listener import Listener
from a2a_comms.agent.news import News
from a2a_comms.agent.reserve import Reserve
from a2a_comms.agent.schedule import Schedule
from a2a_comms.agent.store import WorkStore
from a2a_comms.agent.work import Work
from a2a_comms.agent.worker import Worker
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.transport import exchange, handlers
from a2a_comms.sdk.transport.retries import will_pass

Chore = TaskList | Invitations | Reserve

_GATE_SECONDS = 0.25
_TICK_SECONDS = 0.5
_RELEASE_SECONDS = 5


class AgentLoop:
    """Runs once. With `at_once` 1, a handler runs in the thread that calls `run`, if that is free.

    A single run (`once`) waits out no outage. It lets its handlers finish, and then raises.
    """

    def __init__(self, client: Client, feed: Listener, behaviour: Behaviour, at_once: int) -> None:
        self._feed, self._behaviour = feed, behaviour
        self._changed = threading.Condition()
        self._store = WorkStore(feed.path.with_suffix(".sqlite3"))
        context = LoopContext(client, feed, self._store, self._changed, News(self._changed))
        successors = Successors(context, behaviour)
        self._schedule = schedule = Schedule(context, Reserve(context, behaviour), at_once)
        self._tasks = TaskList(context, schedule)
        self._invitations = Invitations(context, successors)
        self._events = EventReader(
            context, behaviour, successors, schedule, self._tasks, self._invitations
        )
        self._worker = Worker(context, behaviour, successors, schedule)
        self._chores: list[Chore] = [self._tasks, self._invitations, schedule.reserve]
        self._is_attending = False
        #: Work for the thread that called `run`, and then None.
        self._for_caller: SimpleQueue[Work | None] = SimpleQueue()
        self._is_caller_free = at_once == 1
        self._in_caller: Work | None = None
        self._stopping = threading.Event()
        self._interrupted: list[Work] = []
        self._failure: BaseException | None = None
        #: This is set once the loop has caught up, or has stopped.
        self.is_ready = threading.Event()

    def run(self) -> None:
        """Serve until `stop`, an error that will not pass, or the end of a single run."""
        self._variables = copy_context()
        with closing(self._store):
            try:
                self._spawn(self._follow_feed)
                while work := self._next_for_caller():
                    self._run_in_caller(work)
            finally:
                self.stop()
                self._wind_up()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """Tell the handlers to stop, and have `run` release their tasks and return."""
        with self._changed:
            if not self._stopping.is_set():
                self._stopping.set()
                self._interrupted = self._schedule.running
                for work in self._interrupted:
                    work.cancel(is_interrupted=True)
                self._changed.notify_all()
        self._for_caller.put(None)
        self.is_ready.set()

    def review_invitations(self) -> None:
        """Ask the behaviour again about the invitations that it has left pending."""
        self._invitations.review_soon()

    def _next_for_caller(self) -> Work | None:
        # A signal that reaches another thread does not end this wait, so the wait is short.
        while True:
            with suppress(Empty):
                return self._for_caller.get(timeout=_TICK_SECONDS)

    def _follow_feed(self) -> None:
        feed = self._feed
        self._events.start()
        # A contract's backlog is queued before anything starts, so that it starts in order.
        self._events.read_page(self._stopping)
        self.is_ready.set()
        self._spawn(self._dispatch)
        self._spawn(self._attend_to_chores)
        while not self._stopping.is_set():
            # A single run ends when the feed has nothing new although all work was done before.
            was_idle = feed.once and self._is_idle(_TICK_SECONDS if feed.finished else 0)
            self._guarded(partial(self._events.read_page, self._stopping))
            if was_idle and (feed.finished or self._failure) and self._is_idle(0):
                self.stop()
            elif self._failure:
                self._is_idle(_TICK_SECONDS)

    def _is_idle(self, seconds: float) -> bool:
        """Wait that long for a moment at which nothing runs or could start."""

        def is_idle() -> bool:
            if self._schedule.running or self._failure:
                return not self._schedule.running
            return not (self._schedule.choose() or self._is_attending or self._due_chores())

        with self._changed:
            return self._changed.wait_for(is_idle, seconds)

    def _due_chores(self) -> list[Chore]:
        return [chore for chore in self._chores if chore.is_due]

    def _attend_to_chores(self) -> None:
        while not (self._stopping.is_set() or self._failure):
            with self._changed:
                self._is_attending = False
                self._changed.notify_all()
                while not ((due := self._due_chores()) or self._stopping.is_set()):
                    self._changed.wait(_TICK_SECONDS)
                self._is_attending = True
            for chore in due:
                chore.attend()

    def _dispatch(self) -> None:
        def choose() -> Work | None:
            self._schedule.readmit()
            return None if self._failure else self._schedule.choose()

        while not self._stopping.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._stopping.is_set() or choose())
            # The behaviour is asked without the lock, since it may need locks of its own.
            may_start = self._stopping.is_set() or self._behaviour.can_start()
            with self._changed:
                if self._stopping.is_set() or not (work := choose()):
                    continue
                if may_start or work.answer is not None:
                    self._start(work)
                else:
                    self._changed.wait(_GATE_SECONDS)

    def _start(self, work: Work) -> None:
        self._schedule.start(work)
        if self._is_caller_free:
            self._is_caller_free, self._in_caller = False, work
            self._for_caller.put(work)
        else:
            self._spawn(partial(self._run_in_thread, work))

    def _run_in_caller(self, work: Work) -> None:
        self._guarded(partial(self._process, work))
        with self._changed:
            self._is_caller_free = True
            self._finish(work)

    def _run_in_thread(self, work: Work) -> None:
        try:
            self._guarded(partial(self._process, work))
        finally:
            self._finish(work)

    def _process(self, work: Work) -> None:
        def process() -> None:
            # A command notes each write for its last words, and a handler may run a loop itself.
            exchange.writes.set([])
            handlers.running.set(None)
            self._worker.process(work)

        self._variables.copy().run(process)

    def _finish(self, work: Work) -> None:
        if work.lease and work.lease.is_taken:
            self._tasks.watch()
        if work.lease and work.is_resumed:  # it stood in the queue for any later request too
            self._tasks.read_soon()
        self._schedule.finish(work)

    def _spawn(self, job: Callable[[], None]) -> None:
        threading.Thread(target=self._guarded, args=[job], daemon=True).start()

    def _guarded(self, job: Callable[[], None]) -> None:
        """Hand the job's error to `run`. After a stop, errors come from what that has closed."""
        try:
            job()
        except Exception as error:
            with self._changed:
                if not self._stopping.is_set():
                    self._failure = self._failure or error
                self._changed.notify_all()
            is_outage = isinstance(error, A2AError) and will_pass(error)
            if not (self._feed.once and is_outage and self._schedule.running):
                self.stop()

    def _wind_up(self) -> None:
        def have_stopped() -> bool:
            return all(work is self._in_caller for work in self._schedule.running)

        with self._changed:
            self._changed.wait_for(have_stopped, self._behaviour.stop_seconds)
        releases = []
        for work in self._interrupted:
            if work.lease and work.answer is None:
                releases.append(threading.Thread(target=work.lease.release, daemon=True))
                releases[-1].start()
            elif work.lease:  # the next start posts the stored answer under this claim
                work.lease.close()
        for work in self._interrupted:
            self._store.note_stop(work.message)
        deadline = time.monotonic() + _RELEASE_SECONDS
        for release in releases:
            release.join(max(deadline - time.monotonic(), 0))
