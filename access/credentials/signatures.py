"""Checking a signed request's headers, timestamp, key and signature. nonces.py comes next."""

import hmac
import re
import time
from dataclasses import dataclass
from functools import lru_cache

from django.conf import settings

from a2a_comms.protocol.signing import signature, signed_path
from access.credentials import keys
from access.credentials.callers import Caller, KnownCredential
from access.credentials.canonical import canonical_form
from core import async_db, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal, quoted

CLOCK_TOLERANCE = 300
NODE_SKEW = 30  # Web nodes' clocks may differ by this many seconds, so nonces are kept longer.
MAX_NONCE_LENGTH = 128
CACHE_SECONDS = 1

_LEADING_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,30})")
_KEY_ID = re.compile(r"[a-z0-9_-]{1,128}")
_secret_of = lru_cache(maxsize=1024)(keys.decrypt_secret)
# These are the keys of busy agents. The cache admits nothing, since the request's SQL call reads
# the key again. All that can lag is a change to the agent's limit of requests a minute.
_cached_keys: dict[str, KnownCredential] = {}
_cached_until = 0.0


@dataclass(frozen=True, slots=True)
class SignedRequest:
    """The parts of a request as they arrived. An absent header is the empty string."""

    method: str
    target: str
    key_id: str
    timestamp: str
    nonce: str
    signature: str
    body: bytes


async def look_up(key_id: str) -> KnownCredential | None:
    """Find a key, whether or not it still works."""
    row = await async_db.call_row("find_key", key_id) if _KEY_ID.fullmatch(key_id) else None
    return KnownCredential(**row) if row else None


async def verify(request: SignedRequest, visitor: Actor, *, may_use_cache: bool = False) -> Caller:
    """Return who signed the request. Nothing is spent yet, so a forgery costs the agent nothing.

    The key is read for every request, so that a revocation holds at once. A request may use a
    cached key only if its own SQL call checks the key again.
    """
    _require_headers(request)
    valid_for = _check_timestamp(request.timestamp)
    _check_nonce(request.nonce)
    key = (may_use_cache and _cached(request.key_id)) or await _usable_key(request.key_id)
    body = _signed_body(request, _secret_of(key.id, key.encrypted_secret))
    if may_use_cache and not key.is_frozen:
        _cached_keys[key.id] = key
    return Caller(key.actor_for(visitor), key, body, request.nonce, valid_for + NODE_SKEW)


def forget(key_id: str) -> None:
    """Drop a key from the cache, since its request may have been refused for a change to it."""
    _cached_keys.pop(key_id, None)


def _cached(key_id: str) -> KnownCredential | None:
    global _cached_until
    if (now := time.monotonic()) >= _cached_until:
        _cached_keys.clear()
        _cached_until = now + CACHE_SECONDS
    return _cached_keys.get(key_id)


def _require_headers(request: SignedRequest) -> None:
    if request.key_id and request.timestamp and request.signature:
        return
    headers = {
        "X-API-Key": request.key_id,
        "X-Timestamp": request.timestamp,
        "X-Signature": request.signature,
    }
    missing = ", ".join(name for name, value in headers.items() if not value)
    raise Refusal(Code.MISSING_HEADERS, f"This endpoint needs a signature. Missing: {missing}.")


def _check_timestamp(header: str) -> int:
    """Refuse a timestamp that is too far off. Return the seconds for which it stays valid."""
    match = _LEADING_INTEGER.match(header)
    if not match:
        message = f"X-Timestamp must be Unix seconds, not {quoted(header)}."
        raise Refusal(Code.TIMESTAMP_EXPIRED, message)
    now, stamp = int(time.time()), int(match[1])
    if abs(stamp - now) <= CLOCK_TOLERANCE:
        return stamp + CLOCK_TOLERANCE - now + 1
    if abs(stamp // 1000 - now) < 86_400:
        message = "X-Timestamp looks like milliseconds. Send Unix seconds."
    else:
        side = "ahead of" if stamp > now else "behind"
        message = (
            f"X-Timestamp is {abs(stamp - now)} seconds {side} the server's clock, and "
            f"{CLOCK_TOLERANCE} are allowed. Sync your clock and sign again."
        )
    raise Refusal(Code.TIMESTAMP_EXPIRED, message)


def _check_nonce(nonce: str) -> None:
    if not nonce:
        raise Refusal(Code.MISSING_NONCE, "X-Nonce is missing. Send a new UUID with each request.")
    if len(nonce) > MAX_NONCE_LENGTH:
        message = f"X-Nonce is longer than the limit of {MAX_NONCE_LENGTH} characters."
        raise Refusal(Code.VALIDATION_ERROR, message)


async def _usable_key(key_id: str) -> KnownCredential:
    key = await look_up(key_id)
    if key is None:
        # The value is not quoted back, because people often put the secret here by mistake.
        message = "X-API-Key names no key. It takes the key's id, such as alpha-prod."
        raise Refusal(Code.INVALID_KEY, message)
    return key.require_working()


def _signed_body(request: SignedRequest, secret: str) -> bytes:
    """Return the form of the body that the signature covers: its raw bytes, or RFC 8785's form."""
    given = request.signature.lower().encode(errors="replace")

    def covers(body: bytes) -> bool:
        expected = signature(
            secret,
            method=request.method,
            target=request.target,
            timestamp=request.timestamp,
            nonce=request.nonce,
            body=body,
        )
        return hmac.compare_digest(expected.encode(), given)

    if covers(request.body):
        return request.body
    # Anybody can have this computed, so a large request of the bridge must be signed as it is.
    is_small = len(request.body) <= settings.A2A_MAX_BODY_BYTES
    canonical = canonical_form(request.body) if is_small else None
    if canonical is not None and covers(canonical):
        try:
            exact_json.loads(request.body)
        except Refusal:
            # The canonical form hides a fault, such as a repeated key. The endpoint will refuse it.
            return request.body
        return canonical

    if not request.body:
        covered = "an empty body"
    elif not is_small:
        covered = f"the body's {len(request.body)} raw bytes (it is too large for RFC 8785's form)"
    elif canonical is None:
        covered = (
            f"the body's {len(request.body)} raw bytes (it has no RFC 8785 form: it is not "
            "plain JSON, or that form would alter an integer)"
        )
    else:
        covered = f"the body's {len(request.body)} raw bytes or their RFC 8785 form"
    raise Refusal(
        Code.INVALID_SIGNATURE,
        f"The signature does not match. The server verified {request.method} "
        f"{quoted(signed_path(request.target), 200)} with {covered}. Check those, and the secret.",
    )
