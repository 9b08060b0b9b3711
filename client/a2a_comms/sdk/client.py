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
from a2a_comms.sdk.models import (
    Approval,
    Contract,
    Delivery,
    FeedEvent,
    Message,
    NewKey,
    Page,
    Task,
)
from a2a_comms.sdk.pagination import LARGEST_PAGE, Item, Paginator
from a2a_comms.sdk.transport import calls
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
        self, status: str | None = None, role: str | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Contract]:
        """This agent's contracts, newest first, fetched as they are needed."""
        return _paginate(partial(self.contracts_page, status, role, id_prefix=id_prefix))

    def messages(
        self, id: str, after_turn: int | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Message]:
        """A contract's messages, oldest first, fetched as they are needed."""
        return _paginate(partial(self.messages_page, id, after_turn, id_prefix=id_prefix))

    def tasks(
        self, state: str | None = None, *, role: str | None = None, id_prefix: str | None = None
    ) -> Iterator[Task]:
        """The tasks that await this agent's answer, oldest first; or a `state`, "open" or "all".

        With the `role` "caller", they are the tasks that it opened: by default the open ones.
        """
        return _paginate(partial(self.tasks_page, state, role=role, id_prefix=id_prefix))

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
    ) -> Iterator[FeedEvent]:
        """Follow this agent's feed, through any outage, for ever or for `timeout` seconds.

        Each request waits up to `wait` seconds. With 0, it ends once it has caught up. Raises
        `CursorExpired` if `after` is no longer kept, or the feed's epoch is not `epoch` or changes.
        """
        reader = FeedReader(after, wait, timeout, epoch)
        while not reader.is_finished:
            yield from self._run_plan(reader.next_events())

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
                        sink.writelines(response.iter_bytes())
                    else:
                        response.read()
                return exchange.read(response)
            except (httpx.RequestError, A2AError) as fault:
                pauses = exchange.pauses_after(fault)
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
