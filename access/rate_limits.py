"""An agent's rate limits. All slide: no span of a window's length admits more than the limit."""

import time
from datetime import timedelta
from enum import StrEnum
from typing import cast
from uuid import UUID

from django.db.models import Max, Min
from django.db.models.functions import Now
from redis import RedisError

from access.credentials import last_use
from access.models import Agent, Usage
from core import async_redis, db, redis
from core.actors import Actor
from core.refusals import Allowance, RateLimited
from core.scopes import system_scope

HOUR = timedelta(hours=1)

# The nonce is spent even if the limit refuses, or an eavesdropper could send the request later.
# Redis's clock is used, so that every web node measures the same minute.
_ADMIT = """
local nonce, window, key_uses = KEYS[1], KEYS[2], KEYS[3]
local nonce_seconds, limit, key_id, address = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local fresh = nonce_seconds == '0' or redis.call('SET', nonce, '', 'NX', 'EX', nonce_seconds)
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local minute = 60000000
if fresh then
    redis.call('HSET', key_uses, key_id, time[1] .. ' ' .. address)
end

redis.call('ZREMRANGEBYSCORE', window, '-inf', now - minute)
local used = redis.call('ZCARD', window)
local verdict = not fresh and 'replay' or used >= limit and 'limited' or 'admitted'
if verdict == 'admitted' then
    redis.call('ZADD', window, now, nonce)
    redis.call('EXPIRE', window, 61)
    used = used + 1
end
local blocking = math.max(used - limit, 0)
local since = redis.call('ZRANGE', window, blocking, blocking, 'WITHSCORES')[2]
return {verdict, math.max(limit - used, 0), since and since + minute - now or 0}
"""

_COUNT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then
    redis.call('EXPIRE', KEYS[1], 60)
end
return count
"""


class Verdict(StrEnum):
    ADMITTED = "admitted"
    REPLAY = "replay"
    LIMITED = "limited"


class Meter(StrEnum):
    """The hourly limits, by the name of the agent's field that overrides each."""

    PROPOSALS = "proposals_per_hour"
    MESSAGES = "messages_per_hour"


async def admit_request(
    actor: Actor, window: str, limit: int, *, nonce: str, nonce_seconds: int
) -> tuple[Verdict, Allowance]:
    """Spend the nonce and a unit of the minute's limit, in one round trip to Redis.

    With no seconds the nonce is not kept, and only tells this request from the minute's others.
    """
    nonce_key = f"a2a:nonce:{actor.key_id}:{nonce}".encode(errors="surrogateescape")
    keys = nonce_key, f"a2a:{window}:{actor.id}", last_use.HASH
    arguments = nonce_seconds, limit, actor.key_id or "", actor.address or ""
    answer = async_redis.ask("EVAL", _ADMIT, len(keys), *keys, *arguments)
    verdict, remaining, microseconds = await answer
    return Verdict(verdict.decode()), Allowance(limit, remaining, microseconds / 1e6)


def count_refused_write(actor: Actor) -> int:
    """How many of the agent's writes have been refused in the present minute, with this one."""
    return cast(int, redis.client().eval(_COUNT, 1, f"a2a:refused-writes:{actor.id}"))


def hourly_refusal(meter: str, limit: int, wait: float) -> RateLimited:
    return RateLimited(meter.replace("_per_", " an "), limit, wait)


def use_hourly_unit(agent_id: UUID, meter: str, limit: int) -> None:
    """Call under the agent's lock. If the write is refused later, the unit rolls back with it."""
    wait = db.call("hourly_wait", agent_id, str(meter), limit)
    if wait is not None:
        raise hourly_refusal(meter, limit, wait)
    db.call("use_unit", agent_id, str(meter))


def hourly_units_left(agent: Agent, meter: Meter) -> int:
    return max(agent.limit(meter) - used_this_hour(agent.id, meter), 0)


def used_this_hour(agent_id: UUID, meter: Meter) -> int:
    """Units are numbered, so the hour's first and last tell how many lie between."""
    units = Usage.objects.filter(agent_id=agent_id, meter=meter, at__gt=Now() - HOUR)
    if meter is Meter.PROPOSALS:  # one can be given back, which leaves a gap
        return units.count()
    numbers = units.aggregate(first=Min("number"), last=Max("number"))
    return numbers["last"] - numbers["first"] + 1 if numbers["last"] else 0


def used_this_minute(agent_id: UUID) -> int | None:
    """None while Redis is down."""
    since = (time.time() - 60) * 1e6
    try:
        return redis.client().zcount(f"a2a:minute:{agent_id}", since, "+inf")
    except RedisError:
        return None


def prune() -> None:
    with system_scope():
        Usage.objects.filter(at__lt=Now() - HOUR).delete()
