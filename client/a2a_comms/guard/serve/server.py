"""`a2a guard serve`: the control socket, the duties, and the agent loop if there is a key."""

import logging
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from uuid import uuid4

from a2a_comms import safe_text
from a2a_comms.agent.listener import Listener
from a2a_comms.agent.loop import AgentLoop
from a2a_comms.guard.answering import approvals, invitations
from a2a_comms.guard.answering.behaviour import GuardBehaviour
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import api
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.socket_server import SocketServer
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import HANDLER, OPERATOR, PLATFORM
from a2a_comms.guard.runs import endpoints
from a2a_comms.guard.runs.run import check_handler
from a2a_comms.guard.serve import duties, outside, prompts
from a2a_comms.guard.state.sessions import HOST
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.config import private_files

log = logging.getLogger("a2a_comms")

_AT_ONCE = 8
_POLL_SECONDS = 0.25  # another process may open or answer a request, so the database is polled
_RARE_SECONDS = 3600  # a duty with at least this interval keeps its schedule across restarts


class Server:
    """Serves from `__enter__` to `__exit__`, in threads of its own."""

    def __init__(self, broker: Broker, client: Client | None) -> None:
        self._broker, self._client = broker, client
        self._failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()

    def __enter__(self) -> "Server":
        broker = self._broker
        with ExitStack() as stack:
            listener = stack.enter_context(_control_socket(broker))
            stack.callback(broker.stopping.set)
            duties.check_files(broker)
            services = outside.check(broker)
            has_handler = broker.policy.has_handler
            if has_handler and self._client:
                check_handler(broker)
            if broker.policy.media.publish:
                log.warning("media.publish has no effect, since media travel as files. Remove it.")
            broker.log.append("broker.started", {"dev": broker.dev}, redact=False)
            serve = partial(api.serve, endpoints.api_endpoints(), partial(_host_caller, broker))
            stack.enter_context(SocketServer({listener: serve}))
            for duty in [*duties.periodic(), *prompts.duties(), *outside.start(broker)]:
                self._spawn(partial(self._repeat, duty))
            if self._client and (has_handler or broker.policy.ask.via == PLATFORM):
                self._connect(self._client, stack)
            for line in services:
                log.info("%s", line)
            if not ((has_handler and self._client) or broker.policy.moltbook):
                lack = "platform key" if has_handler else f"command in the profile '{HANDLER}'"
                log.info("Serving hooks only: there is no %s. Ctrl-C stops it.", lack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def wait(self) -> None:
        """Block until a thread fails for good, and raise its error."""
        # A signal that reaches another thread does not end this wait, so the wait is short.
        while True:
            with suppress(queue.Empty):
                raise self._failures.get(timeout=0.5)

    def _connect(self, client: Client, stack: ExitStack) -> None:
        broker = self._broker
        feed = stack.enter_context(Listener(client, "guard"))
        platform = Platform(broker, client, feed.me)
        loop = AgentLoop(client, feed, GuardBehaviour(platform), at_once=_AT_ONCE)
        stack.callback(self._spawn(loop.run).join)
        stack.callback(loop.stop)
        loop.is_ready.wait()

        def review_invitations(broker: Broker) -> None:
            if invitations.take_answers(broker):
                loop.review_invitations()

        self._spawn(partial(self._repeat, duties.Duty(review_invitations, _POLL_SECONDS)))
        self._spawn(partial(approvals.keep_posting, platform, _POLL_SECONDS))
        if broker.policy.has_handler:
            name = safe_text.one_line(feed.me.name)
            log.info("Answering as %s at %s. Ctrl-C stops it.", name, client.base_url)

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failures.put(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _repeat(self, duty: duties.Duty) -> None:
        broker = self._broker
        pause = self._first_pause(duty) if duty.seconds >= _RARE_SECONDS else 0
        while not broker.stopping.wait(pause):
            pause = duty.seconds
            try:
                duty.perform(broker)
                if duty.seconds >= _RARE_SECONDS:
                    statement = "UPDATE duties SET done_at = ? WHERE name = ?"
                    broker.database.rows(statement, time.time(), duty.perform.__name__)
            except Exception as error:
                if not broker.stopping.is_set():
                    is_known = isinstance(error, A2AError | OSError)
                    log.error("%s", safe_text.one_line(str(error)), exc_info=not is_known)
                    pause = max(pause, 10)

    def _first_pause(self, duty: duties.Duty) -> float:
        database, name = self._broker.database, duty.perform.__name__
        database.rows("INSERT OR IGNORE INTO duties VALUES (?, ?)", name, time.time())
        done_at: float = database.row("SELECT done_at FROM duties WHERE name = ?", name)[0]
        return min(done_at + duty.seconds - time.time(), duty.seconds)


def _host_caller(broker: Broker, stated: api.Body) -> Caller:
    """Believe the stated identity, since only the owner's programs can open the control socket."""
    profile, subject = (
        safe_text.one_line(stated.get(key, ""))[:200] for key in ("profile", "session")
    )
    session = broker.sessions.open(profile or OPERATOR, HOST, subject)
    return Caller(broker, session.id, str(uuid4()))


@contextmanager
def _control_socket(broker: Broker) -> Iterator[socket.socket]:
    path = broker.policy.places.control_socket
    try:
        lock = private_files.lock(path, wait=False)
    except BlockingIOError:
        raise GuardError(f"Another `a2a guard serve` is using {path.parent.parent}.") from None
    with lock, socket.socket(socket.AF_UNIX) as listener:
        path.parent.chmod(0o700)
        path.unlink(missing_ok=True)
        with chdir(path.parent):  # a socket's address has room for about 100 characters
            listener.bind(path.name)
        path.chmod(0o600)
        listener.listen(128)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)
