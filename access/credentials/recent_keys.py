"""The keys of busy senders, remembered for a second by each web process.

This never admits a write: `a2a.admit_write` reads the key, the agent and the kill switch again. All
that can lag is an agent's changed limit of requests a minute, for its sends alone.
"""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from access.credentials.signatures import KnownKey

SECONDS = 1

_keys: "dict[str, KnownKey]" = {}
_until = 0.0


def get(key_id: str) -> "KnownKey | None":
    global _until
    if (now := time.monotonic()) >= _until:
        _keys.clear()
        _until = now + SECONDS
    return _keys.get(key_id)


def keep(key_id: str, key: "KnownKey") -> None:
    _keys[key_id] = key


def forget(key_id: str) -> None:
    _keys.pop(key_id, None)
