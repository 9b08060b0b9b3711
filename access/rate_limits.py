"""An agent's rate limits, by the minute (in Redis) and by the hour (in sql/40_hourly.sql).

The windows slide, so no minute or hour, wherever it starts, admits more than the limit.
"""

import time
from datetime import timedelta
from enum import StrEnum
from uuid import UUID

from django.conf import settings
from django.db.models import Max, Min
from django.db.models.functions import Now
from redis import RedisError

from access import nonces
from access.credentials import last_use
from access.credentials.callers import Caller
from access.models import Usage
from access.write_gate import gate_refusal
from core import async_redis, db, redis
from core.refusals import Allowance, Code, RateLimited, Refusal
from core.scopes import system_scope

HOUR = timedelta(hours=1)
FEED_MULTIPLE = 10  # Reading the feed has a limit of its own, this many times the minute's.

# One script spends the nonce, notes the key's use and counts the request, in one round trip.
# Redis's clock is used, so that every web node measures the same minute.
_ADMIT = (
    nonces.SPEND_SCRIPT
    + """
local window, last_uses = KEYS[2], KEYS[3]
local limit, key_id, address = tonumber(ARGV[2]), ARGV[3], ARGV[4]
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local minute = 60000000
if is_fresh then
    redis.call('HSET', last_uses, key_id, time[1] .. ' ' .. address)
end

redis.call('ZREMRANGEBYSCORE', window, '-inf', now - minute)
local used = redis.call('ZCARD', window)
local verdict = not is_fresh and 'replay' or used >= limit and 'limited' or 'admitted'
if verdict == 'admitted' then
    redis.call('ZADD', window, now, nonce)
    redis.call('EXPIRE', window, 61)
    used = used + 1
end
local blocking = math.max(used - limit, 0)
local since = redis.call('ZRANGE', window, blocking, blocking, 'WITHSCORES')[2]
return {verdict, math.max(limit - used, 0), since and since + minute - now or 0}
"""
)


class Meter(StrEnum):
    """The hourly limits, by the name of the agent's field that overrides each."""

    PROPOSALS = "proposals_per_hour"
    MESSAGES = "messages_per_hour"


async def admit_request(
    caller: Caller, *, stopped_by_freeze: bool, for_feed: bool = False
) -> tuple[Allowance, Refusal | None]:
    """Spend the request's nonce, and count it against its agent's requests a minute.

    The allowance is returned even with a refusal, so that the reply can report it.
    """
    actor, credential = caller.actor, caller.credential
    limit = credential.requests_per_minute or settings.A2A_REQUESTS_PER_MINUTE
    if for_feed:
        limit *= FEED_MULTIPLE
    keys = nonces.redis_key(caller), _minute_key(credential.agent_id, for_feed), last_use.HASH
    arguments = caller.nonce_seconds, limit, credential.id, actor.address or ""
    verdict, remaining, microseconds = await async_redis.ask(
        "EVAL", _ADMIT, len(keys), *keys, *arguments
    )
    allowance = Allowance(limit, remaining, microseconds / 1e6)
    if verdict == b"replay":
        return allowance, gate_refusal(Code.NONCE_REPLAY)
    # This is only an early answer. The write gate checks the switch again under its locks.
    if stopped_by_freeze and credential.is_frozen:
        return allowance, gate_refusal(Code.SYSTEM_FROZEN)
    if verdict == b"limited":
        what = "feed requests a minute" if for_feed else "requests a minute"
        return allowance, RateLimited(what, limit, allowance.frees_in)
    return allowance, None


def hourly_refusal(meter: str, limit: int, wait: float) -> RateLimited:
    return RateLimited(meter.replace("_per_", " an "), limit, wait)


def use_hourly_unit(agent_id: UUID, meter: str, limit: int) -> None:
    """Use a unit or refuse. Call this under the agent's lock; a later refusal rolls it back."""
    wait = db.call("hourly_wait", agent_id, str(meter), limit)
    if wait is not None:
        raise hourly_refusal(meter, limit, wait)
    db.call("use_unit", agent_id, str(meter))


def used_this_hour(agent_id: UUID, meter: Meter) -> int:
    """Count the units used in the last hour, from the numbers of the first and the last."""
    units = Usage.objects.filter(agent_id=agent_id, meter=meter, at__gt=Now() - HOUR)
    if meter is Meter.PROPOSALS:  # A proposal's unit can be given back, which leaves a gap.
        return units.count()
    numbers = units.aggregate(first=Min("number"), last=Max("number"))
    return numbers["last"] - numbers["first"] + 1 if numbers["last"] else 0


def used_this_minute(agent_id: UUID) -> int | None:
    """Count the requests of the last minute, or return None while Redis is down."""
    since = (time.time() - 60) * 1e6
    try:
        return redis.client().zcount(_minute_key(agent_id), since, "+inf")
    except RedisError:
        return None


def prune() -> None:
    with system_scope():
        Usage.objects.filter(at__lt=Now() - HOUR).delete()


def _minute_key(agent_id: UUID, for_feed: bool = False) -> str:
    return f"a2a:{'feed-minute' if for_feed else 'minute'}:{agent_id}"
