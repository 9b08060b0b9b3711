"""The SDK's client for asyncio. It differs from `Client` only in how it waits."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Self, TypeVar, cast

import httpx

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.base_client import BaseClient
from a2a_comms.sdk.config import rotation
from a2a_comms.sdk.config.profiles import Credentials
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


class AsyncClient(BaseClient[httpx.AsyncBaseTransport]):
    """`Client` with the same arguments and methods, to `await` or to read with `async for`."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.disconnect()

    async def disconnect(self) -> None:
        await self._http.aclose()

    def contracts(
        self,
        status: str | None = None,
        role: str | None = None,
        *,
        party: str | None = None,
        id_prefix: str | None = None,
    ) -> AsyncIterator[Contract]:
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
    ) -> AsyncIterator[Message]:
        found = _paginate(partial(self.messages_page, id, after_turn, id_prefix=id_prefix))
        return self._with_texts(found) if with_text else found

    def tasks(
        self,
        state: str | None = None,
        *,
        role: str | None = None,
        id_prefix: str | None = None,
        with_text: bool = True,
    ) -> AsyncIterator[Task]:
        found = _paginate(partial(self.tasks_page, state, role=role, id_prefix=id_prefix))
        return self._with_texts(found) if with_text else found

    def jobs(self, *, id_prefix: str | None = None) -> AsyncIterator[JobSummary]:
        return _paginate(partial(self.jobs_page, id_prefix=id_prefix))

    def approvals(
        self, status: str | None = None, *, id_prefix: str | None = None
    ) -> AsyncIterator[Approval]:
        return _paginate(partial(self.approvals_page, status, id_prefix=id_prefix))

    def deliveries(
        self,
        webhook_id: str | None = None,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
    ) -> AsyncIterator[Delivery]:
        return _paginate(partial(self.deliveries_page, webhook_id, status, id_prefix=id_prefix))

    async def events(
        self,
        after: After = None,
        *,
        wait: float = 30,
        timeout: float | None = None,
        epoch: str | None = None,
        with_text: bool = True,
    ) -> AsyncIterator[FeedEvent]:
        reader = FeedReader(after, wait, timeout, epoch)
        while not reader.is_finished:
            for event in await self._run_plan(reader.next_events()):
                yield await self._run_plan(reader.with_text(event)) if with_text else event

    async def with_text(self, result: M, *, strict: bool = False) -> M:
        return await self._run_plan(texts.restore(result, strict=strict))

    async def rotate_key(self, *, idempotency_key: str | None = None) -> NewKey:
        profile = self._profile_to_rotate(idempotency_key)
        if profile is None:
            return await self._rotate(self.settings.require_credentials(), idempotency_key)
        loop = asyncio.get_running_loop()

        def rotate(old: Credentials, key: str) -> NewKey:
            return asyncio.run_coroutine_threadsafe(self._rotate(old, key), loop).result()

        # In a thread, the profile's lock blocks no other task, and a cancellation cannot lose the
        # new secret.
        return await asyncio.to_thread(rotation.rotate_profile, profile, rotate)

    async def _with_texts(self, results: AsyncIterator[M]) -> AsyncIterator[M]:
        async for result in results:
            yield await self.with_text(result)

    def _connect(self, transport: httpx.AsyncBaseTransport | None) -> None:
        self._http = open_pool(
            httpx.AsyncClient, httpx.AsyncHTTPTransport, self.base_url, transport
        )

    async def _run(self, call: calls.Call[T]) -> T:
        exchange = Exchange(call, self.settings, self._policy, self._timeout)
        while True:
            try:
                async with aclosing(
                    await self._http.send(exchange.request(), stream=True)
                ) as response:
                    if sink := exchange.sink_for(response):
                        async for chunk in response.aiter_bytes():
                            sink.write(chunk)
                    else:
                        await response.aread()
                return exchange.read(response)
            except (httpx.RequestError, A2AError) as fault:
                pauses = exchange.pauses_after(fault, is_disconnected=self._http.is_closed)
            for pause in pauses:
                await asyncio.sleep(pause)

    async def _run_plan(self, plan: calls.Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    outcome = await self._run_step(step)
                except BaseException as error:
                    step = plan.throw(error)
                else:
                    step = plan.send(outcome)
        except StopIteration as end:
            return cast(T, end.value)

    async def _run_step(self, step: calls.Step) -> object:
        if isinstance(step, calls.Call):
            return await self._run(step)
        if inspect.iscoroutinefunction(step):
            return await step()
        return await (asyncio.to_thread(step) if callable(step) else asyncio.sleep(step))


async def _paginate(fetch: Callable[..., Awaitable[Page[Item]]]) -> AsyncIterator[Item]:
    paginator = Paginator()
    while paginator.next_page:
        for item in paginator.take(await fetch(page=paginator.next_page, per_page=LARGEST_PAGE)):
            yield item
