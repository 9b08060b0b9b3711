"""The second step of signing in: an authenticator app's codes (RFC 6238), or a recovery code."""

import base64
import hmac
import re
import secrets
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from urllib.parse import quote, urlencode
from uuid import UUID

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings
from django.utils import timezone

from access.models import Operator
from access.operators import accounts
from access.write_gate import require_unchanged, writing_as
from audit import trail
from audit.actions import Action
from core import encryption, locks
from core.actors import Actor
from core.refusals import Code, Refusal

ISSUER = "A2A Comms"
DIGITS, STEP_SECONDS = 6, 30
RECOVERY_CODES = 10
# A code has only six digits, so guesses are limited for each operator, whatever their address.
MAX_WRONG_CODES, GUESS_WINDOW = 5, timedelta(minutes=15)
_REMOVED: dict[str, object] = {
    "encrypted_totp_secret": None,
    "has_totp": False,
    "recovery_hashes": [],
    "wrong_codes_at": [],
}


class Verdict(Enum):
    RIGHT = auto()
    WRONG = auto()
    USED = auto()  # The app did show it, so it is no guess, but it works only once.
    UNCHECKED = auto()  # It is an app's code, and those are paused.


@dataclass(frozen=True, slots=True)
class Enrolment:
    """What an authenticator app needs: a secret to type, or a URI to scan."""

    secret: str = field(repr=False)
    uri: str = field(repr=False)


def begin(actor: Actor, sign_in_id: UUID) -> None:
    with writing_as(actor):
        operator = _lock(actor)
        if operator.has_totp:
            raise Refusal(Code.INVALID_STATE, "An authenticator app is already set up.")
        operator.encrypted_totp_secret = encryption.encrypt(
            secrets.token_bytes(20), context=operator.encryption_context
        )
        operator.last_totp_step, operator.totp_sign_in_id = 0, sign_in_id
        operator.save(update_fields=["encrypted_totp_secret", "last_totp_step", "totp_sign_in_id"])
        trail.record(actor, Action.TOTP_STARTED)


def enrolment(operator: Operator, sign_in_id: UUID) -> Enrolment | None:
    """Return the set-up that is under way, but only to the sign-in that began it."""
    is_under_way = operator.encrypted_totp_secret and not operator.has_totp
    if not is_under_way or operator.totp_sign_in_id != sign_in_id:
        return None
    secret = base64.b32encode(_secret(operator)).decode()
    # The library's own link has a plus for the issuer's space in the query, but %20 in the label.
    # Some apps show that plus, and others refuse a link with two issuers.
    fields = {"secret": secret, "issuer": ISSUER, "digits": DIGITS, "period": STEP_SECONDS}
    label, query = f"{quote(ISSUER)}:{quote(operator.name)}", urlencode(fields, quote_via=quote)
    return Enrolment(secret, f"otpauth://totp/{label}?{query}")


def confirm(actor: Actor, sign_in_id: UUID, code: str) -> list[str]:
    """Finish the set-up if the app's code is right, and return the recovery codes."""
    with writing_as(actor):
        operator = _lock(actor)
        if enrolment(operator, sign_in_id) is None:
            raise Refusal(Code.INVALID_STATE, "No set-up is under way. Start it again.")
        if _spend_app_code(operator, code) is not Verdict.RIGHT:
            message = "That code is wrong. Check the phone's clock, and try its next code."
            raise Refusal(Code.VALIDATION_ERROR, message)
        operator.has_totp = True
        operator.save(update_fields=["has_totp"])
        trail.record(actor, Action.TOTP_ENABLED)
        return _new_recovery_codes(operator)


def spend_code(actor: Actor, code: str) -> Verdict:
    """Check an app's code or a recovery code. Each code works only once."""
    with writing_as(actor):
        operator = _lock(actor)
        if not operator.has_totp:
            return Verdict.WRONG
        if len(_tidy(code)) <= DIGITS:
            return _guess_app_code(operator, code)
        hashed = encryption.token_hash(_tidy(code))
        if hashed not in operator.recovery_hashes:
            return Verdict.WRONG
        operator.recovery_hashes.remove(hashed)
        operator.save(update_fields=["recovery_hashes"])
        trail.record(actor, Action.TOTP_RECOVERY_USED, left=len(operator.recovery_hashes))
        return Verdict.RIGHT


def paused_until(operator: Operator) -> datetime | None:
    """Return when the app's codes are checked again, if too many were wrong."""
    recent = _recent_wrong_codes(operator)
    return recent[0] + GUESS_WINDOW if len(recent) >= MAX_WRONG_CODES else None


def version_of(operator: Operator) -> str:
    """Return a value that changes with the operator's app and with their recovery codes."""
    return encryption.token_hash(
        " ".join([str(operator.totp_sign_in_id), *operator.recovery_hashes])
    )


def require_app(operator: Operator, version: str | None = None) -> None:
    """Refuse if there is no app, or if it has changed since the person saw `version` of it."""
    if not operator.has_totp:
        raise Refusal(Code.INVALID_STATE, "You have no authenticator app.")
    require_unchanged("Your authenticator app", version_of(operator), version)


def require_removable(operator: Operator, version: str | None = None) -> None:
    if settings.A2A_REQUIRE_TOTP:
        raise Refusal(Code.FORBIDDEN, "This server requires an authenticator app.")
    require_app(operator, version)


def renew_recovery_codes(actor: Actor, version: str | None = None) -> list[str]:
    with writing_as(actor):
        require_app(operator := _lock(actor), version)
        trail.record(actor, Action.TOTP_RECOVERY_RENEWED)
        return _new_recovery_codes(operator)


def remove_own(actor: Actor, version: str | None = None) -> None:
    with writing_as(actor):
        require_removable(_lock(actor), version)
        Operator.objects.filter(id=actor.own_id).update(**_REMOVED)
        trail.record(actor, Action.TOTP_REMOVED, operator=actor.name)


def reset(actor: Actor, name: str) -> Operator:
    """Remove the app of an operator who has lost both it and the recovery codes."""
    return accounts.change(actor, name, Action.TOTP_REMOVED, **_REMOVED)


def _lock(actor: Actor) -> Operator:
    return locks.rows(Operator.objects.filter(id=actor.own_id))[0]


def _tidy(typed: str) -> str:
    return re.sub(r"[\s-]", "", typed).lower()


def _secret(operator: Operator) -> bytes:
    stored = operator.encrypted_totp_secret or ""
    return encryption.decrypt(stored, context=operator.encryption_context)


def _generator(secret: bytes) -> TOTP:
    return TOTP(secret, DIGITS, SHA1(), STEP_SECONDS)  # noqa: S303 - Authenticator apps use SHA-1.


def _recent_wrong_codes(operator: Operator) -> list[datetime]:
    return [at for at in operator.wrong_codes_at if at > timezone.now() - GUESS_WINDOW]


def _guess_app_code(operator: Operator, code: str) -> Verdict:
    if paused_until(operator):
        return Verdict.UNCHECKED
    verdict = _spend_app_code(operator, code)
    if verdict is not Verdict.USED:
        wrong = [*_recent_wrong_codes(operator), timezone.now()]
        operator.wrong_codes_at = wrong if verdict is Verdict.WRONG else []
        operator.save(update_fields=["wrong_codes_at"])
    return verdict


def _spend_app_code(operator: Operator, code: str) -> Verdict:
    generator, given = _generator(_secret(operator)), _tidy(code).encode(errors="replace")
    now = int(time.time()) // STEP_SECONDS
    # One step either way allows for a phone's clock, and for the time that typing takes.
    for step in (now + 1, now, now - 1):
        if hmac.compare_digest(generator.generate(step * STEP_SECONDS), given):
            if step <= operator.last_totp_step:
                return Verdict.USED
            operator.last_totp_step = step
            operator.save(update_fields=["last_totp_step"])
            return Verdict.RIGHT
    return Verdict.WRONG


def _new_recovery_codes(operator: Operator) -> list[str]:
    """Make new recovery codes. Each has 80 bits, too many to guess from its hash."""
    codes = [
        base64.b32encode(secrets.token_bytes(10)).decode().lower() for _ in range(RECOVERY_CODES)
    ]
    operator.recovery_hashes = [encryption.token_hash(code) for code in codes]
    operator.save(update_fields=["recovery_hashes"])
    return ["-".join(re.findall("....", code)) for code in codes]
