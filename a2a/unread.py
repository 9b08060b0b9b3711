"""Large answers stay in memory until their client has read them, so an agent may have only few."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from core.refusals import RateLimited

LARGE_BYTES = 256 * 1024
MOST = 16  # in each web process

_counts: Counter[UUID | None] = Counter()


def require_room(agent_id: UUID) -> None:
    if _counts[agent_id] >= MOST:
        raise RateLimited("large answers not yet read", MOST, 1)


@contextmanager
def counting(agent_id: UUID | None) -> Iterator[None]:
    _counts[agent_id] += 1
    try:
        yield
    finally:
        _counts[agent_id] -= 1
        if not _counts[agent_id]:
            del _counts[agent_id]
