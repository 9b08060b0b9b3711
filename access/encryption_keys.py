"""Keeping every process, and every stored secret, under the same encryption key."""

from typing import Literal

from access.models import EncryptionKey, Key, Operator, Receipt
from audit import trail
from audit.actions import Action
from core import encryption
from core.actors import Actor
from core.refusals import SetupError
from core.scopes import system_scope


def reencrypt_all(actor: Actor) -> None:
    """Re-encrypt every secret under the first key as a node starts, so older keys can go."""
    with system_scope():
        in_use = _in_use("UPDATE")
        encryption.require_key(in_use.fingerprint)
        encryption.reencrypt(Key.objects.filter(revoked_at=None), "encrypted_secret")
        encryption.reencrypt(Receipt.objects.all(), "answer")
        encryption.reencrypt(Operator.objects.all(), "encrypted_totp_secret")
        if in_use.fingerprint != (first := encryption.first_fingerprint()):
            trail.record(actor, Action.ENCRYPTION_KEY_ROTATED, old=in_use.fingerprint, new=first)
            in_use.fingerprint = first
            in_use.save()


def require_readable() -> None:
    """Raise `SetupError` unless this process has the key that the stored secrets are under."""
    with system_scope():
        for in_use in EncryptionKey.objects.all():
            encryption.require_key(in_use.fingerprint)


def require_servers_key() -> None:
    """Raise `SetupError` if the server could not read a secret that this command stores."""
    with system_scope():
        if _in_use("SHARE").fingerprint != encryption.first_fingerprint():
            raise SetupError(
                "The server encrypts under another key than this command would. "
                "Give both the same A2A_ENCRYPTION_KEYS."
            )


def _in_use(lock: Literal["SHARE", "UPDATE"]) -> EncryptionKey:
    """Lock the row that names the key, so that no secret is stored under one being replaced."""
    EncryptionKey.objects.get_or_create(defaults={"fingerprint": encryption.first_fingerprint()})
    return EncryptionKey.objects.raw(f"SELECT * FROM access_encryptionkey FOR {lock}")[0]  # noqa: S608
