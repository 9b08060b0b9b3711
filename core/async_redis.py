"""Redis from the event loop.

redis.asyncio's client takes a pooled connection and a write for each command, which slows sends by
about 6%. So this uses one of its connections directly, and writes concurrent commands together.
"""

import asyncio
import logging
from functools import lru_cache
from typing import Any

from hiredis import pack_command
from redis import RedisError, ResponseError

from core.redis import OPTIONS, REPLICA_ERRORS, new_async_client

log = logging.getLogger(__name__)


async def ask(*command: str | bytes | float) -> Any:
    """Run one command from the event loop."""
    batcher = _batcher(asyncio.get_running_loop())
    reply = await batcher.add(command)
    if _is_from_replica(reply):
        reply = await batcher.add(command)  # It was not run, and a new connection has been made.
    if isinstance(reply, RedisError):
        raise reply
    return reply


def tell(*command: str | bytes) -> None:
    """Send a command that nobody waits for. What an outage loses is lost."""
    _batcher(asyncio.get_running_loop()).add(command).add_done_callback(_log_failure)


def _log_failure(sent: "asyncio.Future[Any]") -> None:
    if isinstance(error := sent.result(), RedisError):
        log.warning("A command did not reach Redis: %s", error)


class _Batcher:
    def __init__(self) -> None:
        pool = new_async_client(socket_timeout=None).connection_pool
        self._connection = pool.make_connection()  # type: ignore[no-untyped-call]
        self._due: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None

    def add(self, command: tuple[Any, ...]) -> "asyncio.Future[Any]":
        """The future's result is the command's reply or its error."""
        reply = asyncio.get_running_loop().create_future()
        self._due.append((pack_command(command), reply))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return reply

    async def _send_all(self) -> None:
        while batch := self._due:
            self._due = []
            replies: list[Any] = []
            try:
                async with asyncio.timeout(OPTIONS["socket_timeout"]):
                    await self._exchange([command for command, _ in batch], replies)
            except Exception as error:
                replies += [RedisError(str(error) or "Redis did not answer in time.")] * len(batch)
            if any(type(each) is RedisError or _is_from_replica(each) for each in replies):
                await self._connection.disconnect(nowait=True)
            for (_, future), reply in zip(batch, replies, strict=False):
                if not future.done():  # Otherwise its request has given up.
                    future.set_result(reply)

    async def _exchange(self, commands: list[bytes], replies: list[Any]) -> None:
        if await self._was_ended():
            await self._connection.disconnect(nowait=True)
        await self._connection.send_packed_command(b"".join(commands), check_health=False)
        for _ in commands:
            try:
                replies.append(await self._connection.read_response())
            except ResponseError as error:
                replies.append(error)

    async def _was_ended(self) -> bool:
        """An idle connection has something to read only if Redis has ended it."""
        try:
            return bool(self._connection.is_connected and await self._connection.can_read())
        except RedisError:
            return True


@lru_cache(maxsize=1)
def _batcher(_loop: asyncio.AbstractEventLoop) -> _Batcher:
    return _Batcher()


def _is_from_replica(reply: Any) -> bool:
    """Redis 6 gives a script's error only as text."""
    return isinstance(reply, ResponseError) and (
        isinstance(reply, REPLICA_ERRORS) or "READONLY" in str(reply)
    )
