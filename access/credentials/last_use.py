"""When and from which address each key and token was last used.

The Redis script that admits a request notes the use, so that it costs no extra round trip. The
sweep copies it to PostgreSQL every minute, so a crash of Redis loses at most that minute.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import cast
from uuid import UUID

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Max, Q
from django.utils import timezone
from redis import RedisError

from access.models import Key, Token
from core import redis
from core.scopes import system_scope

HASH = "a2a:key-uses"  # It maps a credential's id to "<Unix seconds> <address>".
# The sweep has long since saved the last use of a credential that ended more than this ago.
SAVED_WITHIN = timedelta(days=1)

_FORGET_IF_UNCHANGED = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end
"""


def add_recent(keys: Iterable[Key | Token]) -> None:
    """Update these objects with any later use that Redis has noted, unless Redis is down."""
    by_id = {key.id: key for key in keys}
    for key_id, (at, address) in _noted(by_id).items():
        by_id[key_id].last_used_at, by_id[key_id].last_address = at, address


def of_agents(agent_ids: Collection[UUID]) -> dict[UUID, datetime]:
    """Return when each agent last used any key or token, if ever. Call this inside a scope."""
    long_ago = timezone.now() - SAVED_WITHIN
    recent = ArrayAgg("id", filter=~Q(revoked_at__lt=long_ago) & ~Q(expires_at__lt=long_ago))
    uses: list[tuple[datetime, UUID]] = []
    holders: dict[str, UUID] = {}
    for model in Key, Token:
        by_agent = model.objects.filter(agent__in=agent_ids).values_list("agent_id")
        for agent_id, saved, ids in by_agent.annotate(saved=Max("last_used_at"), ids=recent):
            holders |= dict.fromkeys(ids or (), agent_id)
            if saved:
                uses.append((saved, agent_id))
    uses += [(at, holders[key_id]) for key_id, (at, _) in _noted(holders).items()]
    return {agent_id: at for at, agent_id in sorted(uses)}


def save() -> None:
    for key_id, use in redis.client().hscan_iter(HASH):
        at, address = _read(use)
        is_older = Q(last_used_at=None) | Q(last_used_at__lte=at)
        model = Token if key_id.decode().startswith(Token.ID_PREFIX) else Key
        with system_scope():
            older = model.objects.filter(is_older, id=key_id.decode())
            older.update(last_used_at=at, last_address=address)
        redis.client().eval(_FORGET_IF_UNCHANGED, 1, HASH, key_id, use)


def _noted(ids: Collection[str]) -> dict[str, tuple[datetime, str | None]]:
    if ids:
        with suppress(RedisError):
            uses = cast(list[bytes | None], redis.client().hmget(HASH, list(ids)))
            return {each: _read(use) for each, use in zip(ids, uses, strict=True) if use}
    return {}


def _read(use: bytes) -> tuple[datetime, str | None]:
    seconds, _, address = use.decode().partition(" ")
    return datetime.fromtimestamp(int(seconds), UTC), address or None
