"""When and from which address each key and token was last used.

The Redis script that admits a request notes the use, so that it costs no extra round trip. The
sweep copies it to PostgreSQL every minute, so a crash of Redis loses at most that minute.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from django.db.models import Q
from redis import RedisError

from access.models import Key, Token
from core import redis
from core.scopes import system_scope

HASH = "a2a:key-uses"  # It maps a credential's id to "<Unix seconds> <address>".

_FORGET_IF_UNCHANGED = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end
"""


def add_recent(keys: Iterable[Key | Token]) -> None:
    """Update these objects with any later use that Redis has noted, unless Redis is down."""
    if keys := list(keys):
        with suppress(RedisError):
            noted = cast(list[bytes | None], redis.client().hmget(HASH, [k.id for k in keys]))
            for key, use in zip(keys, noted, strict=True):
                if use:
                    key.last_used_at, key.last_address = _read(use)


def save() -> None:
    for key_id, use in redis.client().hscan_iter(HASH):
        at, address = _read(use)
        is_older = Q(last_used_at=None) | Q(last_used_at__lte=at)
        model = Token if key_id.decode().startswith(Token.ID_PREFIX) else Key
        with system_scope():
            older = model.objects.filter(is_older, id=key_id.decode())
            older.update(last_used_at=at, last_address=address)
        redis.client().eval(_FORGET_IF_UNCHANGED, 1, HASH, key_id, use)


def _read(use: bytes) -> tuple[datetime, str | None]:
    seconds, _, address = use.decode().partition(" ")
    return datetime.fromtimestamp(int(seconds), UTC), address or None
