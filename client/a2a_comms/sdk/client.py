"""The SDK's blocking client. The methods that it shares with `AsyncClient` are in its base."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Self, TypeVar, cast

import httpx

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.base_client import BaseClient
from a2a_comms.sdk.config import rotation
from a2a_comms.sdk.feed import After, FeedReader
from a2a_comms.sdk.files import texts
from a2a_comms.sdk.models import (
    Approval,
    Contract,
    Delivery,
    FeedEvent,
    JobSummary,
    Message,
    NewKey,
    Page,
    Task,
)
from a2a_comms.sdk.pagination import LARGEST_PAGE, Item, Paginator
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import M
from a2a_comms.sdk.transport.connection import open_pool
from a2a_comms.sdk.transport.exchange import Exchange

T = TypeVar("T")


class Client(BaseClient[httpx.BaseTransport]):
    """One agent's access to the platform. Threads may share it.

    What is left unset comes from A2A_BASE_URL, A2A_API_KEY and A2A_SIGNING_SECRET, and then from
    the current profile. Naming a `profile` sets the environment aside.

    A failure that may pass is retried `retries` times, unless the server asks for a wait of more
    than `max_wait` seconds. Each write has an idempotency key, so no retry can double it.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Close the connection pool, as leaving a `with` block does."""
        self._http.close()

    def contracts(
        self,
        status: str | None = None,
        role: str | None = None,
        *,
        party: str | None = None,
        id_prefix: str | None = None,
    ) -> Iterator[Contract]:
        """This agent's contracts, newest first, fetched as they are needed."""
        return _paginate(
            partial(self.contracts_page, status, role, party=party, id_prefix=id_prefix)
        )

    def messages(
        self,
        id: str,
        after_turn: int | None = None,
        *,
        id_prefix: str | None = None,
        with_text: bool = True,
    ) -> Iterator[Message]:
        """A contract's messages, oldest first, fetched as they are needed."""
        found = _paginate(partial(self.messages_page, id, after_turn, id_prefix=id_prefix))
        return map(self.with_text, found) if with_text else found

    def tasks(
        self,
        state: str | None = None,
        *,
        role: str | None = None,
        id_prefix: str | None = None,
        with_text: bool = True,
    ) -> Iterator[Task]:
        """The tasks that await this agent's answer, oldest first; or a `state`, "open" or "all".

        With the `role` "caller", they are the tasks that it opened: by default the open ones.
        """
        found = _paginate(partial(self.tasks_page, state, role=role, id_prefix=id_prefix))
        return map(self.with_text, found) if with_text else found

    def jobs(self, *, id_prefix: str | None = None) -> Iterator[JobSummary]:
        """The jobs in which this agent has a task, newest first, fetched as they are needed."""
        return _paginate(partial(self.jobs_page, id_prefix=id_prefix))

    def approvals(
        self, status: str | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Approval]:
        """This agent's requests, newest first: the pending ones, or of a `status`, or "all"."""
        return _paginate(partial(self.approvals_page, status, id_prefix=id_prefix))

    def deliveries(
        self,
        webhook_id: str | None = None,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
    ) -> Iterator[Delivery]:
        """This agent's webhook deliveries, newest first, fetched as they are needed."""
        return _paginate(partial(self.deliveries_page, webhook_id, status, id_prefix=id_prefix))

    def events(
        self,
        after: After = None,
        *,
        wait: float = 30,
        timeout: float | None = None,
        epoch: str | None = None,
        with_text: bool = True,
    ) -> Iterator[FeedEvent]:
        """Follow this agent's feed, through any outage, for ever or for `timeout` seconds.

        Each request waits up to `wait` seconds. With 0, it ends once it has caught up. Raises
        `CursorExpired` if `after` is no longer kept, or the feed's epoch is not `epoch` or changes.
        """
        reader = FeedReader(after, wait, timeout, epoch)
        while not reader.is_finished:
            for event in self._run_plan(reader.next_events()):
                yield self._run_plan(reader.with_text(event)) if with_text else event

    def with_text(self, result: M, *, strict: bool = False) -> M:
        """Return a message, a task, a claim or an event with any long text fetched and put back.

        The methods that read do this themselves, except those whose names end in `_page`. A
        text that is gone or damaged stays a file, or with `strict` raises `NotFound` or `BadFile`.
        """
        return self._run_plan(texts.restore(result, strict=strict))

    def rotate_key(self, *, idempotency_key: str | None = None) -> NewKey:
        """Get a new key and sign with it from now on. The old one works for another hour.

        A key that came from a profile is replaced there. Any other is the caller's to store.
        """
        if profile := self._profile_to_rotate(idempotency_key):
            return rotation.rotate_profile(profile, self._rotate)
        return self._rotate(self.settings.require_credentials(), idempotency_key)

    def _connect(self, transport: httpx.BaseTransport | None) -> None:
        self._http = open_pool(httpx.Client, httpx.HTTPTransport, self.base_url, transport)

    def _run(self, call: calls.Call[T]) -> T:
        exchange = Exchange(call, self.settings, self._policy, self._timeout)
        while True:
            try:
                with closing(self._http.send(exchange.request(), stream=True)) as response:
                    if sink := exchange.sink_for(response):
                        for chunk in response.iter_bytes():
                            sink.write(chunk)
                    else:
                        response.read()
                return exchange.read(response)
            except (httpx.RequestError, A2AError) as fault:
                pauses = exchange.pauses_after(fault, is_disconnected=self._http.is_closed)
            for pause in pauses:
                time.sleep(pause)

    def _run_plan(self, plan: calls.Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    outcome = self._run_step(step)
                except BaseException as error:
                    step = plan.throw(error)
                else:
                    step = plan.send(outcome)
        except StopIteration as end:
            return cast(T, end.value)

    def _run_step(self, step: calls.Step) -> object:
        if isinstance(step, calls.Call):
            return self._run(step)
        if callable(step):
            return step()
        time.sleep(step)
        return None


def _paginate(fetch: Callable[..., Page[Item]]) -> Iterator[Item]:
    paginator = Paginator()
    while paginator.next_page:
        yield from paginator.take(fetch(page=paginator.next_page, per_page=LARGEST_PAGE))
