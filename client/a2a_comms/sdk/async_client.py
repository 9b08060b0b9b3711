"""The SDK's client for asyncio. It differs from `Client` only in how it waits."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk import approval_wait
from a2a_comms.sdk.base_client import BaseClient
from a2a_comms.sdk.config import rotation
from a2a_comms.sdk.config.profiles import Credentials
from a2a_comms.sdk.endpoints.agents import rotate_key_call
from a2a_comms.sdk.endpoints.events import After
from a2a_comms.sdk.event_models import Delivery, FeedEvent
from a2a_comms.sdk.feed import FeedReader
from a2a_comms.sdk.models import Approval, Contract, Message, NewKey, Page, Task
from a2a_comms.sdk.pagination import LARGEST_PAGE, Item, Paginator
from a2a_comms.sdk.plans import Plan, PlanRun
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.connection import open_pool

if TYPE_CHECKING:
    from a2a_comms.sdk.transcripts.checks import Verified
    from a2a_comms.sdk.transcripts.verification import File, Keys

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
        self, status: str | None = None, role: str | None = None, *, id_prefix: str | None = None
    ) -> AsyncIterator[Contract]:
        return _paginate(partial(self.contracts_page, status, role, id_prefix=id_prefix))

    def messages(
        self, id: str, after_turn: int | None = None, *, id_prefix: str | None = None
    ) -> AsyncIterator[Message]:
        return _paginate(partial(self.messages_page, id, after_turn, id_prefix=id_prefix))

    def tasks(
        self, state: str | None = None, *, id_prefix: str | None = None
    ) -> AsyncIterator[Task]:
        return _paginate(partial(self.tasks_page, state, id_prefix=id_prefix))

    def approvals(
        self, status: str | None = None, *, id_prefix: str | None = None
    ) -> AsyncIterator[Approval]:
        return _paginate(partial(self.approvals_page, status, id_prefix=id_prefix))

    async def wait_for_approval(self, id: str, *, timeout: float | None = None) -> Approval:
        return await self._run_plan(approval_wait.decision(id, timeout), retry=False)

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
    ) -> AsyncIterator[FeedEvent]:
        reader = FeedReader(after, wait, timeout, epoch)
        while call := reader.next_call():
            try:
                page = await self._run(call, retry=not wait)
            except A2AError as error:
                reader.failed(error)
            else:
                for event in reader.take(page):
                    yield event
            await asyncio.sleep(reader.pause)

    async def save_transcript(
        self,
        id: str,
        path: "File",
        *,
        keys: "Keys | None" = None,
        remember: bool = True,
        accept_history: bool = False,
    ) -> "Verified":
        from a2a_comms.sdk.transcripts import downloads

        return await self._run_plan(
            downloads.save(self.base_url, id, path, keys, remember, accept_history)
        )

    async def pin_platform_keys(self, *, replace: bool = False) -> dict[str, Any]:
        from a2a_comms.sdk.transcripts import downloads

        return await self._run_plan(downloads.pin(self.base_url, replace=replace))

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

    def _connect(self, transport: httpx.AsyncBaseTransport | None) -> None:
        self._http = open_pool(
            httpx.AsyncClient, httpx.AsyncHTTPTransport, self.base_url, transport
        )

    async def _run(self, call: calls.Call[T], *, retry: bool = True) -> T:
        exchange = self._exchange(call, retry=retry)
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
                pause = exchange.pause_after(fault)
            await asyncio.sleep(pause)

    async def _run_plan(self, plan: Plan[T], *, retry: bool = True) -> T:
        run = PlanRun(plan)
        while (step := run.step) is not None:
            outcome = None
            try:
                if isinstance(step, calls.Call):
                    outcome = await self._run(step, retry=retry)
                elif callable(step):
                    outcome = await asyncio.to_thread(step)
                else:
                    await asyncio.sleep(step)
            except BaseException as error:
                run.failed(error)
            else:
                run.done(outcome)
        return run.result

    async def _rotate(self, old: Credentials, idempotency_key: str | None) -> NewKey:
        self._sign_with(old)
        key = await self._run(rotate_key_call(idempotency_key))
        self._sign_with(Credentials(key.key_id, key.signing_secret))
        return key


async def _paginate(fetch: Callable[..., Awaitable[Page[Item]]]) -> AsyncIterator[Item]:
    paginator = Paginator()
    while paginator.next_page:
        for item in paginator.take(await fetch(page=paginator.next_page, per_page=LARGEST_PAGE)):
            yield item
