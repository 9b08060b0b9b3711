"""Redis from the event loop. Commands of requests that are in progress together travel together."""

import asyncio
import logging
from functools import lru_cache
from typing import Any

from django.conf import settings
from hiredis import pack_command
from redis import RedisError, ResponseError
from redis.asyncio import ConnectionPool

from core.redis import OPTIONS, REPLICA_ERRORS

log = logging.getLogger(__name__)

Word = str | bytes | int | float


def ask(*command: Word) -> "asyncio.Future[Any]":
    loop = asyncio.get_running_loop()
    answer = loop.create_future()
    _pipe(loop).add(command, answer)
    return answer


def tell(*command: Word) -> None:
    """Nobody waits for it, and what an outage loses is lost."""
    _pipe(asyncio.get_running_loop()).add(command, None)


class _Pipe:
    def __init__(self) -> None:
        pool = ConnectionPool.from_url(settings.REDIS_URL, socket_timeout=None, protocol=2)
        self._connection = pool.make_connection()  # type: ignore[no-untyped-call]
        self._commands: list[bytes] = []
        self._answers: list[asyncio.Future[Any] | None] = []
        self._sending: asyncio.Task[None] | None = None

    def add(self, command: tuple[Word, ...], answer: "asyncio.Future[Any] | None") -> None:
        self._commands.append(pack_command(command))  # type: ignore[arg-type]
        self._answers.append(answer)
        self._sending = self._sending or asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        try:
            while self._commands:
                commands, answers = self._commands, self._answers
                self._commands, self._answers = [], []
                replies = await self._exchange(commands)
                if any(map(_is_from_replica, replies)):
                    await self._repeat_on_new_connection(commands, replies)
                for answer, reply in zip(answers, replies, strict=True):
                    _settle(answer, reply)
        finally:
            self._sending = None

    async def _repeat_on_new_connection(self, commands: list[bytes], replies: list[Any]) -> None:
        """What a replica refused was not done, and after a failover the primary will do it."""
        await self._connection.disconnect(nowait=True)
        refused = [place for place, reply in enumerate(replies) if _is_from_replica(reply)]
        again = await self._exchange([commands[place] for place in refused])
        for place, reply in zip(refused, again, strict=True):
            replies[place] = reply

    async def _exchange(self, commands: list[bytes]) -> list[Any]:
        """For each command, its reply or its error."""
        replies: list[Any] = []
        try:
            async with asyncio.timeout(OPTIONS["socket_timeout"]):
                if await self._is_stale():
                    await self._connection.disconnect(nowait=True)
                await self._connection.send_packed_command(b"".join(commands), check_health=False)
                for _ in commands:
                    try:
                        replies.append(await self._connection.read_response())
                    except ResponseError as error:
                        replies.append(error)
        except Exception as error:
            await self._connection.disconnect(nowait=True)
            cause = str(error) or "Redis did not answer in time."
            replies += [RedisError(cause) for _ in commands[len(replies) :]]
        return replies

    async def _is_stale(self) -> bool:
        try:
            return bool(self._connection.is_connected and await self._connection.can_read())
        except RedisError:
            return True


@lru_cache(maxsize=1)
def _pipe(_loop: asyncio.AbstractEventLoop) -> _Pipe:
    return _Pipe()


def _is_from_replica(reply: Any) -> bool:
    """Redis 6 gives a script's error only as text."""
    return isinstance(reply, ResponseError) and (
        isinstance(reply, REPLICA_ERRORS) or "READONLY" in str(reply)
    )


def _settle(answer: "asyncio.Future[Any] | None", reply: Any) -> None:
    if answer is None:
        if isinstance(reply, RedisError):
            log.warning("A hint was not sent: %s", reply)
    elif answer.done():
        return  # its request has given up
    elif isinstance(reply, RedisError):
        answer.set_exception(reply)
    else:
        answer.set_result(reply)
