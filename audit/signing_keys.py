"""The platform's Ed25519 keys, which sign transcripts and the trail's seals."""

import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from a2a_comms.protocol.transcript_format import base64url, endorsed_bytes
from audit import trail
from audit.actions import Action
from audit.models import SigningKey
from core import encryption, locks
from core.actors import Actor
from core.refusals import Code, Refusal, SetupError
from core.scopes import system_scope

SEED_BYTES = 32


@dataclass(frozen=True, slots=True)
class Key:
    number: int
    created_at: datetime
    private: Ed25519PrivateKey

    @property
    def jwk(self) -> dict[str, str]:
        """The public key, with the members and the order that an RFC 7638 thumbprint needs."""
        public = self.private.public_key().public_bytes_raw()
        return {"crv": "Ed25519", "kty": "OKP", "x": base64url(public)}

    @property
    def kid(self) -> str:
        members = json.dumps(self.jwk, separators=(",", ":"))
        return base64url(hashlib.sha256(members.encode()).digest())

    def signed(self, data: bytes, signature: str) -> bool:
        """Check a base64url signature by signing again, since Ed25519 is deterministic."""
        expected = base64url(self.private.sign(data))
        return secrets.compare_digest(expected.encode(), signature.encode(errors="replace"))


def sign(data: bytes) -> tuple[str, bytes]:
    """Return the newest key's id and its signature. Start `data` with a prefix for its purpose."""
    newest = in_use()[0]
    return newest.kid, newest.private.sign(data)


def jwks() -> dict[str, Any]:
    """Return the public keys, newest first, each endorsed by the key before it."""
    keys, published = in_use(), []
    for key, previous in zip(keys, [*keys[1:], None], strict=True):
        jwk: dict[str, Any] = {**key.jwk, "kid": key.kid, "use": "sig", "alg": "EdDSA"}
        if previous:
            signature = previous.private.sign(endorsed_bytes(key.kid))
            jwk["a2a_endorsed_by"] = {"kid": previous.kid, "signature": base64url(signature)}
        published.append(jwk)
    return {"keys": published}


def rotate(actor: Actor) -> Key:
    """Sign with a new key from now on. What the older ones signed still verifies."""
    if not actor.is_admin:
        raise Refusal(Code.FORBIDDEN, "Only an admin can rotate the signing key.")
    with system_scope():
        _add_first()
        # Rotations queue on the first row's lock, so each sees the key that the last one added.
        locks.row(SigningKey.objects.all())
        _new_row(SigningKey.objects.latest("number").number + 1).save(force_insert=True)
        newest = in_use()[0]
        trail.record(actor, Action.SIGNING_KEY_ROTATED, kid=newest.kid)
    return newest


def renew_secrets() -> None:
    """Encrypt the signing keys under the first encryption key. A node does this as it starts."""
    with system_scope():
        numbers = [key.number for key in readable()]
        rows = SigningKey.objects.filter(number__in=numbers).order_by("number")
        encryption.reencrypt(rows, "encrypted_seed")


def in_use() -> list[Key]:
    """Return the signing keys, newest first. If there is none yet, create the first."""
    if not (keys := readable()):
        _add_first()
        keys = readable()
    if not keys:
        raise SetupError(
            "No signing key can be read: they were altered, or encrypted under a key that is not "
            "in A2A_ENCRYPTION_KEYS. If they are lost: a2a-server signing-key rotate"
        )
    return keys


def readable() -> list[Key]:
    """Return the keys that decrypt, newest first. Forging one takes the encryption key."""
    with system_scope():
        rows = list(SigningKey.objects.order_by("-number"))
    keys = []
    for row in rows:
        with suppress(SetupError, ValueError):
            seed = encryption.decrypt(row.encrypted_seed, context=row.encryption_context)
            keys.append(Key(row.number, row.created_at, Ed25519PrivateKey.from_private_bytes(seed)))
    return keys


def _add_first() -> None:
    """Create the first key. If several callers race, one wins and the rest wait for its commit."""
    with system_scope():
        SigningKey.objects.bulk_create([_new_row(1)], ignore_conflicts=True)


def _new_row(number: int) -> SigningKey:
    row, seed = SigningKey(number=number), secrets.token_bytes(SEED_BYTES)
    row.encrypted_seed = encryption.encrypt(seed, context=row.encryption_context)
    return row
