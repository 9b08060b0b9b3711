"""The limit on one agent's waiting requests, counted in Redis so that it holds across nodes."""

from collections.abc import Iterable
from contextlib import suppress

from django.conf import settings
from redis import RedisError

from core import async_redis, redis
from core.actors import Actor
from core.refusals import RateLimited

# A slot is a short lease that its process renews, so a process that dies frees its slots soon.
LEASE_SECONDS = 8
RENEW_SECONDS = 2

# Each slot is scored with the end of its lease.
_TAKE = """
local slots, request, seconds, limit = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', slots, '-inf', now - 1)
if redis.call('ZCARD', slots) >= limit then
    return redis.call('ZRANGE', slots, 0, 0, 'WITHSCORES')[2] - now + 1
end
redis.call('ZADD', slots, now + seconds, request)
if redis.call('TTL', slots) <= seconds then
    redis.call('EXPIRE', slots, seconds + 1)
end
return 0
"""
# With XX, a renewal that arrives late does not take a slot that was given back meanwhile.
_RENEW = """
local seconds, now = tonumber(ARGV[1]), tonumber(redis.call('TIME')[1])
for position, slots in ipairs(KEYS) do
    redis.call('ZADD', slots, 'XX', now + seconds, ARGV[position + 1])
    if redis.call('TTL', slots) <= seconds then
        redis.call('EXPIRE', slots, seconds + 1)
    end
end
"""


async def take(actor: Actor, seconds: int) -> None:
    """Take a slot or refuse. Its first lease lasts until the wait begins; `renew` extends it."""
    limit = settings.A2A_MAX_WAITERS
    lease = min(seconds, max(settings.A2A_ANSWER_SECONDS, LEASE_SECONDS))
    arguments = _key(actor), actor.request_id or "", lease, limit
    if wait := await async_redis.ask("EVAL", _TAKE, 1, *arguments):
        raise RateLimited("waiting requests", limit, wait - 1)


def renew(actors: Iterable[Actor]) -> None:
    held = {actor.request_id or "": _key(actor) for actor in actors}
    with suppress(RedisError):
        redis.client().eval(_RENEW, len(held), *held.values(), LEASE_SECONDS, *held)


def give_back(actor: Actor) -> None:
    async_redis.tell("ZREM", _key(actor), actor.request_id or "")


def _key(actor: Actor) -> str:
    return f"a2a:waiting:{actor.id}"
