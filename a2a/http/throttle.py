"""Limits for each client address, on what needs no signature."""

from django.http import HttpRequest
from django_ratelimit.core import get_usage

from a2a.middleware import visitor


def seconds_to_wait(
    request: HttpRequest, group: str, limit: int, *, seconds: int = 60, count: bool = True
) -> int | None:
    """None if one more is allowed. Raises `RedisError` while Redis is down."""
    usage = get_usage(request, group, key=_client, rate=(limit, seconds), increment=count)
    used = usage["count"] if count else usage["count"] + 1
    return max(usage["time_left"], 0) if used > limit else None


def _client(_group: str, request: HttpRequest) -> str:
    return visitor(request).customer
