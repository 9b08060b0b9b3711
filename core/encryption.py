"""Secrets at rest: encrypted if the server must read them again, hashed if it need only check.

An encrypted value reads `v1:<key's fingerprint>:<base64 of nonce and ciphertext>`.
"""

import base64
import hashlib
import os
import secrets
from functools import cache
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.db.models import QuerySet

from core import locks
from core.refusals import SetupError

FORMAT = "v1"
NONCE_BYTES = 12


@cache
def _derived(key: str) -> tuple[str, AESGCM]:
    derivation = HKDF(hashes.SHA256(), length=36, salt=None, info=b"a2a-comms secrets at rest")
    material = derivation.derive(key.encode())
    return material[32:].hex(), AESGCM(material[:32])


def first_fingerprint() -> str:
    """Return the fingerprint of the key that encrypts. It reveals nothing about the key."""
    if not settings.A2A_ENCRYPTION_KEYS:
        raise SetupError("There is no encryption key. Set A2A_ENCRYPTION_KEYS.")
    return _derived(settings.A2A_ENCRYPTION_KEYS[0])[0]


def require_key(fingerprint: str) -> AESGCM:
    ciphers = dict(map(_derived, settings.A2A_ENCRYPTION_KEYS))
    if fingerprint not in ciphers:
        raise SetupError(
            "The database's secrets were encrypted under another key. Add it to "
            "A2A_ENCRYPTION_KEYS, or bring back secrets.json in the data folder."
        )
    return ciphers[fingerprint]


def encrypt(plain: bytes, *, context: str) -> str:
    """Encrypt with AES-256-GCM under the first key. `context` binds the result to its row."""
    fingerprint, nonce = first_fingerprint(), os.urandom(NONCE_BYTES)
    sealed = require_key(fingerprint).encrypt(nonce, plain, context.encode())
    return f"{FORMAT}:{fingerprint}:{base64.b64encode(nonce + sealed).decode()}"


def decrypt(stored: str, *, context: str) -> bytes:
    _, fingerprint, encoded = stored.split(":")
    raw = base64.b64decode(encoded)
    try:
        return require_key(fingerprint).decrypt(
            raw[:NONCE_BYTES], raw[NONCE_BYTES:], context.encode()
        )
    except InvalidTag:
        raise SetupError(f"The stored secret of {context} was altered or moved.") from None


def reencrypt(rows: QuerySet[Any], field: str) -> None:
    """Re-encrypt a field under the first key. Each row must have an `encryption_context`."""
    starts = f"{field}__startswith"
    stale = rows.filter(**{starts: f"{FORMAT}:"}).exclude(
        **{starts: f"{FORMAT}:{first_fingerprint()}:"}
    )
    for row in locks.rows(stale):
        plain = decrypt(getattr(row, field), context=row.encryption_context)
        setattr(row, field, encrypt(plain, context=row.encryption_context))
        row.save(update_fields=[field])


def new_token() -> str:
    return secrets.token_urlsafe(32)


def token_hash(token: str) -> str:
    """Hash a token for storage. Tokens are random, so a fast hash without salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
