"""The process's Redis client. Redis holds nothing that cannot be rebuilt."""

from functools import cache
from typing import Any

from django.conf import settings
from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

# Left to itself, the client retries a closed port for seconds while a request waits.
OPTIONS: dict[str, Any] = {
    "socket_connect_timeout": 1,
    "socket_timeout": 1,
    "retry": Retry(NoBackoff(), 0),
}


@cache
def client() -> Redis:
    return Redis.from_url(settings.REDIS_URL, **OPTIONS)
