"""`AsyncClient`."""

import asyncio

import httpx
import pytest

from a2a_comms import AsyncClient, NotFound
from a2a_comms.sdk.config import profiles


def test_one_task_waits_for_an_event_while_another_causes_it(pair, active):
    async def converse():
        async with AsyncClient(profile="alpha") as alpha, AsyncClient(profile="beta") as beta:
            start = await beta.events_page("latest")
            event, sent = await asyncio.gather(
                anext(beta.events(start.next, timeout=30)), alpha.send(active, "hello")
            )
            assert event.message == sent
            assert [each async for each in beta.messages(active)] == [sent]
            with pytest.raises(NotFound):
                await alpha.agent("nobody")

    asyncio.run(converse())


def test_a_write_whose_answer_is_lost_is_retried_and_not_doubled(pair, active):
    losses = [httpx.ReadError("connection reset")]

    class LosesAnAnswer(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            response = await super().handle_async_request(request)
            await response.aread()
            if losses:
                raise losses.pop()
            return response

    async def send():
        async with AsyncClient(transport=LosesAnAnswer()) as client:
            await client.send(active, "once")
            return (await client.contract(active)).current_turns

    assert asyncio.run(send()) == 1


def test_rotating_saves_the_new_key_in_the_profile(pair, alpha):
    async def rotate():
        async with AsyncClient() as client:
            return (await client.rotate_key()).key_id, (await client.me()).key_id

    new, in_use = asyncio.run(rotate())
    assert new == in_use == profiles.load().get("alpha").credentials.key_id != alpha.key_id
