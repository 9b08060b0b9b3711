"""The limit on one agent's waiting requests, counted in Redis so that it holds across nodes."""

from contextlib import suppress
from typing import cast

from django.conf import settings
from redis import RedisError

from core import redis
from core.actors import Actor
from core.refusals import RateLimited

# Each seat is scored with the end of its wait, so a process that dies frees its seats by itself.
_TAKE = """
local seats, request, seconds, limit = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', seats, '-inf', now - 1)
if redis.call('ZCARD', seats) >= limit then
    return redis.call('ZRANGE', seats, 0, 0, 'WITHSCORES')[2] - now + 1
end
redis.call('ZADD', seats, now + seconds, request)
if redis.call('TTL', seats) <= seconds then
    redis.call('EXPIRE', seats, seconds + 1)
end
return 0
"""


def take(actor: Actor, seconds: int) -> None:
    limit = settings.A2A_MAX_WAITERS
    answer = redis.client().eval(_TAKE, 1, _key(actor), actor.request_id or "", seconds, limit)
    if wait := cast(int, answer):
        raise RateLimited("waiting requests", limit, wait - 1)


def give_back(actor: Actor) -> None:
    with suppress(RedisError):
        redis.client().zrem(_key(actor), actor.request_id or "")


def _key(actor: Actor) -> str:
    return f"a2a:waiting:{actor.id}"
