"""Secrets at rest: encrypted if the server must read them again, hashed if it need only check."""

import base64
import hashlib
import os
import secrets
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

from core.refusals import SetupError

FORMAT = "v1:"
NONCE_BYTES = 12


@cache
def _cipher(key: str) -> AESGCM:
    derivation = HKDF(hashes.SHA256(), length=32, salt=None, info=b"a2a-comms secrets at rest")
    return AESGCM(derivation.derive(key.encode()))


def encrypt(plain: bytes, *, context: str) -> str:
    """AES-256-GCM under the first key. The context names the row, so the result fits no other."""
    if not settings.A2A_ENCRYPTION_KEYS:
        raise SetupError("There is no encryption key. Set A2A_ENCRYPTION_KEYS.")
    nonce = os.urandom(NONCE_BYTES)
    sealed = _cipher(settings.A2A_ENCRYPTION_KEYS[0]).encrypt(nonce, plain, context.encode())
    return FORMAT + base64.b64encode(nonce + sealed).decode()


def decrypt(stored: str, *, context: str) -> bytes:
    raw = base64.b64decode(stored.removeprefix(FORMAT))
    for key in settings.A2A_ENCRYPTION_KEYS:
        try:
            return _cipher(key).decrypt(raw[:NONCE_BYTES], raw[NONCE_BYTES:], context.encode())
        except InvalidTag:
            continue
    raise SetupError(
        "The database's secrets were encrypted under another key. Set A2A_ENCRYPTION_KEYS to it, "
        "or bring back secrets.json in the data folder."
    )


def new_token() -> str:
    return secrets.token_urlsafe(32)


def token_hash(token: str) -> str:
    """Tokens are random, so a fast hash without salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
