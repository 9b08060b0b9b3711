"""Logs each request, and counts it for the metrics.

A web process counts in memory and adds its counts to Redis every few seconds, so that any node can
give the totals of all. If Redis loses them they start from zero, which Prometheus allows for.
"""

import asyncio
from bisect import bisect_left
from collections import defaultdict

from redis import RedisError

from a2a.http.replies import Reply
from a2a.http.requests import Request
from a2a.monitoring import logs
from core import async_redis

TOTALS = "a2a:metrics"  # In this Redis hash, a field is a kind of count and then its labels.
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
SAVE_SECONDS = 5

_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE")
_ADD = "for i = 1, #ARGV, 2 do redis.call('HINCRBYFLOAT', KEYS[1], ARGV[i], ARGV[i + 1]) end"
_unsaved: defaultdict[tuple[object, ...], float] = defaultdict(float)


def record(request: Request, reply: Reply, seconds: float) -> None:
    """Count and log a request. `seconds` runs to its first reply, without any wait for events."""
    method, endpoint = request.method, request.endpoint
    _unsaved["requests", endpoint, method if method in _METHODS else "other", reply.status] += 1
    _unsaved["bucket", endpoint, bisect_left(BUCKETS, seconds)] += 1
    _unsaved["seconds", endpoint] += seconds
    if reply.refusal:
        _unsaved["refusals", reply.refusal] += 1
    # The query string and the headers are left out, because they can hold tokens and signatures.
    facts: dict[str, object] = {
        "address": request.visitor.address,
        "method": method[:20],
        "path": request.printable_path,
        "status": reply.status,
        "outcome": reply.refusal or ("waits" if reply.waiter or reply.live else "served"),
        "ms": round(seconds * 1000, 1),
    }
    logs.write_request(facts)


async def save() -> None:
    counts = dict(_unsaved)
    _unsaved.clear()
    words = [word for key, count in counts.items() for word in (" ".join(map(str, key)), count)]
    try:
        if words:
            await async_redis.ask("EVAL", _ADD, 1, TOTALS, *words)
    except RedisError:
        for key, count in counts.items():
            _unsaved[key] += count


async def keep_saving() -> None:
    while True:
        await asyncio.sleep(SAVE_SECONDS)
        await save()
