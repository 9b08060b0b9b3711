"""The process's Redis client. Redis holds nothing that cannot be rebuilt."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import uuid4

from django.conf import settings
from redis import Redis, RedisError
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio.client import PubSub
from redis.backoff import NoBackoff
from redis.exceptions import (
    AskError,
    ClusterCrossSlotError,
    ClusterDownError,
    MasterDownError,
    ReadOnlyError,
    ResponseError,
)
from redis.retry import Retry

from core.refusals import SetupError

# What a replica answers. After a failover, a new connection reaches the primary.
REPLICA_ERRORS = (ReadOnlyError, MasterDownError)
# Only those are tried again, once. The client would retry a closed port while a request waits.
OPTIONS: dict[str, Any] = {
    "socket_connect_timeout": 1,
    "socket_timeout": 1,
    "retry": Retry(NoBackoff(), 1, REPLICA_ERRORS),
}
FAILOVER_CHECK_SECONDS = 5

# It has every command of a request's scripts, and writes to keys that a cluster would keep apart.
_PROBE_SCRIPT = """
redis.call('SET', KEYS[1], '', 'EX', 60)
redis.call('ZADD', KEYS[2], redis.call('TIME')[1], '')
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, 0)
redis.call('ZRANGE', KEYS[2], 0, redis.call('ZCARD', KEYS[2]))
redis.call('EXPIRE', KEYS[2], 60)
redis.call('TTL', KEYS[2])
redis.call('HSET', KEYS[3], '', '')
"""
# The arguments of EVAL
PROBE = (_PROBE_SCRIPT, 3, "a2a:probe:nonce", "a2a:probe:minute", "a2a:probe:uses")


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
        self._own = f"a2a:listener:{uuid4()}"  # It is made here, so that each fork has its own.
        while True:
            server = new_async_client(socket_timeout=None)
            try:
                async with server, server.pubsub() as channels, asyncio.TaskGroup() as tasks:
                    await channels.subscribe(self._always, self._own)
                    tasks.create_task(self._follow_changes(channels))
                    tasks.create_task(self._fail_after_failover())
                    async for message in channels.listen():
                        channel = message["channel"].decode()
                        if message["type"] != "unsubscribe" and channel != self._own:
                            self._heard(channel)
            except* (RedisError, OSError):
                pass
            await asyncio.sleep(1)

    async def _fail_after_failover(self) -> None:
        """Raises once the address leads to another server than the one that is listened to.

        Listening, publishing and reading meet no error on a former primary. So the shared client's
        connections are closed here too.
        """
        while True:
            await asyncio.sleep(FAILOVER_CHECK_SECONDS)
            with suppress(RedisError, OSError):
                async with new_async_client(OPTIONS["socket_timeout"]) as current:
                    if not await current.publish(self._own, b""):
                        break
        client().connection_pool.disconnect(inuse_connections=False)
        raise RedisError("The address now leads to another server.")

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


def check() -> None:
    """Do what a request does. Raises `SetupError` if no request could ever work."""
    try:
        client().eval(*PROBE)
    except REPLICA_ERRORS:
        raise
    except (AskError, ClusterCrossSlotError, ClusterDownError):
        raise SetupError(
            "Redis runs in cluster mode, where one script cannot use a request's keys together. "
            "Put a server with cluster mode disabled in REDIS_URL."
        ) from None
    except ResponseError as error:
        if not str(error).startswith(("DB index is out of range", "SELECT is not allowed")):
            raise
        raise SetupError(
            "Redis does not have the database that REDIS_URL names. Name one that it has, on a "
            "server with cluster mode disabled."
        ) from None


def new_async_client(socket_timeout: float | None) -> AsyncRedis:
    return AsyncRedis.from_url(
        settings.REDIS_URL,
        socket_connect_timeout=OPTIONS["socket_connect_timeout"],
        socket_timeout=socket_timeout,
        protocol=2,  # The newer protocol costs more for each command, and adds nothing that we use.
    )
