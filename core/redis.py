"""The process's Redis client. Redis holds nothing that cannot be rebuilt."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Any

from django.conf import settings
from redis import Redis, RedisError
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio.client import PubSub
from redis.backoff import NoBackoff
from redis.retry import Retry

# Left to itself, the client retries a closed port for seconds while a request waits.
OPTIONS: dict[str, Any] = {
    "socket_connect_timeout": 1,
    "socket_timeout": 1,
    "retry": Retry(NoBackoff(), 0),
}


async def listen(
    subscribe: Callable[[PubSub], Awaitable[None]], heard: Callable[[str], None]
) -> None:
    """Call `heard` with the channel of each message, for ever. What an outage loses is lost."""
    while True:
        connection = AsyncRedis.from_url(
            settings.REDIS_URL, socket_connect_timeout=1, socket_timeout=None
        )
        with suppress(RedisError, OSError):
            async with connection, connection.pubsub(ignore_subscribe_messages=True) as channels:
                await subscribe(channels)
                async for message in channels.listen():
                    heard(message["channel"].decode())
        await asyncio.sleep(1)


@cache
def client() -> Redis:
    return Redis.from_url(settings.REDIS_URL, **OPTIONS)
