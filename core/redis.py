"""The process's Redis client. Redis holds nothing that cannot be rebuilt."""

import asyncio
from collections.abc import Callable, Iterable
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


class Subscriptions:
    """Listens on a set of channels that changes. Others' traffic then costs this process nothing.

    `heard` is also called for a channel once listening on it has begun, so nothing falls between.
    """

    def __init__(self, heard: Callable[[str], None], always: str) -> None:
        self._heard, self._always = heard, always
        self._wanted: set[str] = set()
        self._has_changed = asyncio.Event()

    def add(self, channel: str) -> None:
        if channel not in self._wanted:
            self._wanted.add(channel)
            self._has_changed.set()

    def keep_only(self, channels: Iterable[str]) -> None:
        if self._wanted != (wanted := set(channels)):
            self._wanted = wanted
            self._has_changed.set()

    async def listen(self) -> None:
        """For ever. What an outage loses is lost."""
        while True:
            connection = AsyncRedis.from_url(
                settings.REDIS_URL, socket_connect_timeout=1, socket_timeout=None
            )
            try:
                async with connection, connection.pubsub() as channels, asyncio.TaskGroup() as both:
                    await channels.subscribe(self._always)
                    both.create_task(self._follow_changes(channels))
                    async for message in channels.listen():
                        if message["type"] != "unsubscribe":
                            self._heard(message["channel"].decode())
            except* (RedisError, OSError):
                pass
            await asyncio.sleep(1)

    async def _follow_changes(self, channels: PubSub) -> None:
        present: set[str] = set()
        while True:
            self._has_changed.clear()
            new, gone = self._wanted - present, present - self._wanted
            present = set(self._wanted)
            if gone:
                await channels.unsubscribe(*gone)
            if new:
                await channels.subscribe(*new)
            await self._has_changed.wait()


@cache
def client() -> Redis:
    return Redis.from_url(settings.REDIS_URL, **OPTIONS)
