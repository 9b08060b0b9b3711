"""One message on its way through the loop, as its handler sees it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from a2a_comms import safe_text
from a2a_comms.agent.answers import Answer
from a2a_comms.agent.context import LoopContext
from a2a_comms.agent.lease import Lease
from a2a_comms.agent.news import Watch
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.models import Contract, File, Message
from a2a_comms.sdk.transport import handlers
from a2a_comms.sdk.usage import Cost, as_cost, as_tokens

_MAX_PROGRESS_LENGTH = 500
_FRESH_SECONDS = 0.1


class Cancelled(Exception):
    """The work is not finished, because it is no longer wanted or the loop stops."""


class Work:
    """A task's request, or a plain message. Any thread may use it."""

    #: This is set before the handler runs.
    contract: Contract
    #: When `contract` was read, on the monotonic clock, if that was done for this work.
    contract_read_at = -math.inf

    def __init__(
        self,
        context: LoopContext,
        message: Message,
        *,
        turn: int | None = None,
        answer: Answer | None = None,
        claim: str | None = None,
    ) -> None:
        self._changed, self._news, self.client = context.changed, context.news, context.client
        #: A folder, which may not exist yet, in which the handler may make temporary folders.
        self.scratch = context.store.scratch
        self.agent_id = context.feed.me.id
        #: For a task, the claim replaces this with the oldest request that has no answer.
        self.message = message
        self.task_id = message.a2a.task_id if message.a2a else None
        self.lease = Lease(context.client, self.task_id, claim) if self.task_id else None
        if self.lease and answer and answer.usage:
            self.lease.usage.add(**answer.usage)
        #: No two works with the same key run at a time.
        self.key = self.task_id or message.id
        #: The work's place in the order of its contract.
        self.turn = turn or message.turn_number
        self.answer = answer
        #: Whether its answer was stored by an earlier run.
        self.is_resumed = answer is not None
        self.is_cancelled = False
        #: Whether it was cancelled because the loop stops, so that it will be handed over again.
        self.is_interrupted = False
        #: Whether it counts towards `at_once`, and whether it waits to do so again.
        self.has_place = self.wants_place = False
        #: Whether no other work of its contract may start while this one has a place.
        self.is_exclusive = True
        #: Whether the loop is done with it. A thread that its handler started may still run.
        self.is_finished = False
        #: How many of the handler's threads are in a wait for which it gives up its place.
        self._waits = 0

    @property
    def claim(self) -> str | None:
        return self.lease.claim if self.lease else None

    @property
    def conversation_id(self) -> str:
        """The id of the first contract of those that continue one another."""
        return self.contract.conversation_id or self.contract.id

    @property
    def settings(self) -> Settings:
        return self.client.settings

    def current_contract(self) -> Contract:
        """Return the contract's present status and turns, with no request if it was just read."""
        if time.monotonic() - self.contract_read_at < _FRESH_SECONDS:
            return self.contract
        return self.client.contract(self.message.contract_id)

    def fetch_text(self) -> None:
        """Put the message's long text back, and let each of its other files read itself."""
        self.message = self.client.with_text(self.message, strict=True)
        if self.message.files:
            self.message = replace(
                self.message, files=list(map(self._readable, self.message.files))
            )

    def _readable(self, file: File) -> File:
        def read() -> bytes:
            with self.running():
                return self.client.read_file(self.message.contract_id, file)

        return replace(file, reader=read)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make the block's calls the handler's, in any thread: in its job, and through outages."""
        outside = handlers.running.set(self)
        try:
            yield
        finally:
            handlers.running.reset(outside)

    def progress(self, text: str | None, fraction: float | None = None) -> None:
        """Tell a task's caller how far it is, without waiting. Only the latest report is sent."""
        is_number = isinstance(fraction, int | float) and not isinstance(fraction, bool)
        if fraction is not None and not (is_number and 0 <= fraction <= 1):
            raise InvalidInput(f"fraction is a number from 0 to 1, not {fraction!r}.")
        if text is not None:
            if not isinstance(text, str):
                raise InvalidInput(f"The text of progress is a str, not {type(text).__name__}.")
            text = safe_text.cut(text, _MAX_PROGRESS_LENGTH).replace("\0", "?")
            text = text.encode(errors="replace").decode()
        if self.lease and (text or fraction is not None):
            self.lease.report(text or None, fraction)

    def report(self, *, tokens: int | None = None, cost: Cost | None = None) -> None:
        """Add to the task's usage, without waiting. It reaches the platform before the answer."""
        tokens = None if tokens is None else as_tokens(tokens)
        cost = None if cost is None else as_cost(cost)
        if self.lease:
            self.lease.add_usage(tokens, cost)

    def send_usage(self) -> None:
        if self.lease:
            self.lease.send_usage()

    def wait(self, seconds: float) -> None:
        """Sleep, but raise `Cancelled` as soon as the work is."""
        with self._changed:
            if self._changed.wait_for(lambda: self.is_cancelled, seconds):
                raise Cancelled

    def admit_next(self) -> None:
        """Let the contract's next message start, while this one is still handled."""
        with self._changed:
            self.is_exclusive = False
            self._changed.notify_all()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Let other work run in this one's place and contract, for a wait that may be long."""
        try:
            with self.without_place():
                yield
        except Exception:  # after Ctrl-C, there must be no wait for a place
            self.wait_for_place()
            raise
        self.wait_for_place()

    @contextmanager
    def without_place(self) -> Iterator[None]:
        """Give up the place, and ask for the next free one once no such block is left.

        A thread that took the place back while another still waits could block what that waits for.
        """
        with self._changed:
            self._waits += 1
            self.has_place = self.wants_place = False
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._waits -= 1
                self.wants_place = not self._waits
                self._changed.notify_all()

    def wait_for_place(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: not self.wants_place or self.is_interrupted or self.is_finished
            )

    def renew_claim(self) -> None:
        if self.lease:
            self.lease.renew()

    def cancel(self, *, is_interrupted: bool = False) -> None:
        with self._changed:
            self.is_cancelled = True
            self.is_interrupted |= is_interrupted
            self._changed.notify_all()

    def watching(
        self, ids: Iterable[str], is_abandoned: Callable[[], bool] = lambda: False
    ) -> AbstractContextManager[Watch]:
        """Listen for news of tasks or approvals. Waits end at once when the work is over."""
        return self._news.watching(
            ids, lambda: self.is_cancelled or self.is_finished or is_abandoned()
        )

    def wake(self) -> None:
        """Have each wait look again at whether it is abandoned."""
        with self._changed:
            self._changed.notify_all()
