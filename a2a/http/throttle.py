"""Limits for each client address, on requests that have no credential."""

from contextlib import suppress

from django_ratelimit.core import get_usage
from redis import RedisError

from core.actors import Actor
from core.refusals import RateLimited


def require_room(visitor: Actor, group: str, per_minute: int) -> None:
    """These limits only shed load, so they are the one thing that does without Redis."""
    with suppress(RedisError):
        if (wait := seconds_to_wait(visitor, group, per_minute)) is not None:
            raise RateLimited(f"{group} requests a minute from this address", per_minute, wait)


def seconds_to_wait(
    visitor: Actor, group: str, limit: int, *, seconds: int = 60, count: bool = True
) -> int | None:
    """Returns None if one more request is allowed. Raises `RedisError` while Redis is down."""
    # The library only hands its first argument to `key`, so that need not be Django's request.
    usage = get_usage(visitor, group, key=_network, rate=(limit, seconds), increment=count)
    used = usage["count"] if count else usage["count"] + 1
    return max(usage["time_left"], 0) if used > limit else None


def _network(_group: str, visitor: Actor) -> str:
    return visitor.network
