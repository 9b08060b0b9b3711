"""Keeps the newest head in Redis, out of reach of an attacker who controls only the database.

Without it they could remove the newest seals, edit those entries, and wait for a worker to seal
them again. Workers save the head again when Redis has lost it.
"""

import json
from contextlib import suppress
from typing import cast

from django.db import connection
from redis import RedisError

from audit.seals.heads import Head
from core import encryption, redis
from core.refusals import SetupError

CONTEXT = "the trail's newest head"


def load() -> Head | None:
    with suppress(RedisError, SetupError, ValueError):
        if stored := cast(bytes | None, redis.client().get(_key())):
            return Head(**json.loads(encryption.decrypt(stored.decode(), context=CONTEXT)))
    return None


def save(head: Head) -> None:
    with suppress(RedisError):
        # The head is encrypted, so that whoever controls Redis cannot fake a loss of seals.
        redis.client().set(_key(), encryption.encrypt(head.as_json().encode(), context=CONTEXT))


def delete() -> None:
    """Delete the head after a restore, which removes seals on purpose. No worker may be running."""
    redis.client().delete(_key())


def _key() -> str:
    return f"a2a:audit:head:{connection.settings_dict['NAME']}"
