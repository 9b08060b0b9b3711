"""Checking a signed request: headers, timestamp, key, signature, and only then the nonce."""

import hmac
import re
import time
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from a2a_comms.protocol.signing import signature, signed_path
from access import rate_limits
from access.credentials import keys, recent_keys
from access.credentials.canonical import canonical_form
from access.rate_limits import Verdict
from access.write_gate import gate_refusal
from core import async_db, exact_json
from core.actors import Actor, Kind
from core.refusals import Allowance, Code, RateLimited, Refusal, quoted

CLOCK_TOLERANCE = 300
NODE_SKEW = 30  # how far the clocks of two web nodes may differ without reopening a nonce
LONGEST_NONCE = 128
FEED_MULTIPLE = 10  # reading the feed has an allowance of its own, this many times the other

_LEADING_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,30})")
_KEY_ID = re.compile(r"[a-z0-9_-]{1,128}")
_secret_of = lru_cache(maxsize=1024)(keys.decrypt_secret)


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
    address: str | None
    request_id: str


class KnownKey(NamedTuple):
    """A row of `a2a.find_key`."""

    encrypted_secret: str
    expires_at: datetime | None
    revoked_at: datetime | None
    agent_id: UUID
    agent_name: str
    is_admin: bool
    requests_per_minute: int | None
    frozen: bool


@dataclass(frozen=True, slots=True)
class Caller:
    """An agent whose signature is right."""

    actor: Actor
    key: KnownKey
    body: bytes  # what was signed, and so what is stored
    valid_for: int  # seconds until the timestamp stops passing


async def find_key(key_id: str) -> KnownKey | None:
    row = await async_db.call_row("find_key", key_id) if _KEY_ID.fullmatch(key_id) else None
    return KnownKey(*row) if row else None


async def verify(request: SignedRequest, *, is_send: bool = False) -> Caller:
    """Find out who signed. Nothing is spent yet, so a forgery costs the agent nothing.

    The key is read for every request, so that a revocation holds at once. Only a send may use
    one that was read a moment ago, since it looks again under its locks.
    """
    _require_headers(request)
    valid_for = _check_timestamp(request.timestamp)
    _check_nonce(request.nonce)
    key = (is_send and recent_keys.get(request.key_id)) or await _usable_key(request.key_id)
    body = _signed_body(request, _secret_of(request.key_id, key.encrypted_secret))
    actor = Actor(
        Kind.AGENT,
        key.agent_name,
        key.agent_id,
        address=request.address,
        request_id=request.request_id,
        key_id=request.key_id,
        is_admin=key.is_admin,
    )
    if is_send and not key.frozen:
        recent_keys.keep(request.key_id, key)
    return Caller(actor, key, body, valid_for)


async def admit(
    caller: Caller, nonce: str, *, stoppable: bool, for_feed: bool = False
) -> tuple[Allowance, Refusal | None]:
    """Spend the nonce and a unit of the minute. The allowance is reported even with a refusal."""
    limit = caller.key.requests_per_minute or settings.A2A_REQUESTS_PER_MINUTE
    if for_feed:
        limit *= FEED_MULTIPLE
    verdict, allowance = await rate_limits.admit_request(
        caller.actor,
        "feed-minute" if for_feed else "minute",
        limit,
        nonce=nonce,
        nonce_seconds=caller.valid_for + NODE_SKEW,
    )
    if verdict is Verdict.REPLAY:
        return allowance, gate_refusal(Code.NONCE_REPLAY)
    # Only a quick answer. The check that keeps the promise is made under the write's locks.
    if stoppable and caller.key.frozen:
        return allowance, gate_refusal(Code.SYSTEM_FROZEN)
    if verdict is Verdict.LIMITED:
        what = "feed requests a minute" if for_feed else "requests a minute"
        return allowance, RateLimited(what, limit, allowance.frees_in)
    return allowance, None


def refuse_dead_key(revoked_at: datetime | None, expires_at: datetime | None) -> None:
    if revoked_at:
        raise gate_refusal(Code.KEY_DEACTIVATED)
    if expires_at and expires_at <= timezone.now():
        raise gate_refusal(Code.KEY_EXPIRED)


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
    if len(nonce) > LONGEST_NONCE:
        message = f"X-Nonce is longer than the limit of {LONGEST_NONCE} characters."
        raise Refusal(Code.VALIDATION_ERROR, message)


async def _usable_key(key_id: str) -> KnownKey:
    key = await find_key(key_id)
    if key is None:
        # Not quoted back: a common slip is to put the secret in this header.
        message = "X-API-Key names no key. It takes the key's id, such as alpha-prod."
        raise Refusal(Code.INVALID_KEY, message)
    refuse_dead_key(key.revoked_at, key.expires_at)
    return key


def _signed_body(request: SignedRequest, secret: str) -> bytes:
    """The form of the body that the signature covers. Raw bytes first: they cost nothing."""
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
    canonical = canonical_form(request.body)
    if canonical is not None and covers(canonical):
        try:
            exact_json.loads(request.body)
        except Refusal:
            # Canonicalising hid a fault, such as a repeated key. Let the endpoint meet it.
            return request.body
        return canonical

    if not request.body:
        covered = "an empty body"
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
