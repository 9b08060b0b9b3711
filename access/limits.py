"""An agent's rate limits. All slide: no span of a window's length admits more than the limit."""

from datetime import timedelta
from enum import StrEnum
from typing import cast
from uuid import UUID

from django.db.models.functions import Now

from access.models import Agent, Usage
from core import db, redis
from core.refusals import Allowance, RateLimited
from core.scopes import system_scope

HOUR = timedelta(hours=1)

# The nonce is spent even if the limit refuses, or an eavesdropper could send the request later.
# Redis's clock is used, so that every web node measures the same minute.
_ADMIT = """
local nonce, window = KEYS[1], KEYS[2]
local nonce_seconds, limit = ARGV[1], tonumber(ARGV[2])
local fresh = redis.call('SET', nonce, '', 'NX', 'EX', nonce_seconds)
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local minute = 60000000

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


class Verdict(StrEnum):
    ADMITTED = "admitted"
    REPLAY = "replay"
    LIMITED = "limited"


class Meter(StrEnum):
    """The hourly limits, by the name of the agent's field that overrides each."""

    PROPOSALS = "proposals_per_hour"
    MESSAGES = "messages_per_hour"


def admit_request(
    agent_id: UUID, window: str, limit: int, *, key_id: str, nonce: str, nonce_seconds: int
) -> tuple[Verdict, Allowance]:
    """Spend the nonce and a unit of the minute's limit, in one round trip to Redis."""
    nonce_key = f"a2a:nonce:{key_id}:{nonce}".encode(errors="surrogateescape")
    answer = redis.client().eval(
        _ADMIT, 2, nonce_key, f"a2a:{window}:{agent_id}", nonce_seconds, limit
    )
    verdict, remaining, microseconds = cast(tuple[bytes, int, int], answer)
    return Verdict(verdict.decode()), Allowance(limit, remaining, microseconds / 1e6)


def hourly_refusal(meter: str, limit: int, wait: float) -> RateLimited:
    return RateLimited(meter.replace("_per_", " an "), limit, wait)


def use_hourly_unit(agent_id: UUID, meter: str, limit: int) -> None:
    """Call under the agent's lock. If the write is refused later, the unit rolls back with it."""
    wait = db.call("hourly_wait", agent_id, str(meter), limit)
    if wait is not None:
        raise hourly_refusal(meter, limit, wait)
    db.call("use_unit", agent_id, str(meter))


def hourly_units_left(agent: Agent, meter: Meter) -> int:
    used = Usage.objects.filter(agent=agent, meter=meter, at__gt=Now() - HOUR).count()
    return max(agent.limit(meter) - used, 0)


def prune() -> None:
    with system_scope():
        Usage.objects.filter(at__lt=Now() - HOUR).delete()
