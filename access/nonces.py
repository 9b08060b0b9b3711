"""Spending a signed request's nonce, so that a copy of the request is refused.

Every request spends its nonce in Redis as it is admitted, even if a limit then refuses it, or an
eavesdropper could send it later. Redis may lose its memory, so a write's nonce is also stored in
PostgreSQL: with its receipt if it commits (idempotency.py), and by `keep_refused` if it does not.
"""

from typing import cast

from access.credentials.callers import Caller
from access.idempotency import Fingerprint
from core import db, redis

# An agent's refused writes leave a receipt, up to this many times its requests a minute.
REFUSED_MULTIPLE = 2

# The script in rate_limits.py starts with this. Zero seconds means that there is no nonce.
SPEND_SCRIPT = """
local nonce, nonce_seconds = KEYS[1], ARGV[1]
local is_fresh = nonce_seconds == '0' or redis.call('SET', nonce, '', 'NX', 'EX', nonce_seconds)
"""
_COUNT_SCRIPT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then
    redis.call('EXPIRE', KEYS[1], 60)
end
return count
"""


def redis_key(caller: Caller) -> bytes:
    return f"a2a:nonce:{caller.actor.key_id}:{caller.nonce}".encode(errors="surrogateescape")


def keep_refused(caller: Caller, requests_per_minute: int) -> None:
    """Store a refused write's nonce. Only so many are stored, or a flood could fill the disk."""
    actor = caller.actor
    refused = cast(int, redis.client().eval(_COUNT_SCRIPT, 1, f"a2a:refused-writes:{actor.id}"))
    if refused <= REFUSED_MULTIPLE * requests_per_minute:
        db.call("keep_refused", actor.as_row(), Fingerprint.of(actor, nonce=caller.nonce).as_row())
