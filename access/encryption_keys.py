"""Keeping every process, and every stored secret, under the same encryption key."""

from access.models import EncryptionKey, Key, Operator, Receipt
from core import encryption
from core.refusals import SetupError
from core.scopes import system_scope


def take_over() -> None:
    """As a node starts: encrypt every secret under its first key, so that older ones can go."""
    with system_scope():
        in_use = _in_use()
        encryption.require_key(in_use.fingerprint)
        encryption.renew(Key.objects.filter(revoked_at=None), "encrypted_secret")
        encryption.renew(Receipt.objects.all(), "answer")
        encryption.renew(Operator.objects.all(), "encrypted_totp_secret")
        in_use.fingerprint = encryption.first_fingerprint()
        in_use.save()


def require_servers_key() -> None:
    """Before a command stores a secret: the server must be able to read it."""
    with system_scope():
        if _in_use().fingerprint != encryption.first_fingerprint():
            raise SetupError(
                "The server encrypts under another key than this command would. "
                "Give both the same A2A_ENCRYPTION_KEYS."
            )


def _in_use() -> EncryptionKey:
    defaults = {"fingerprint": encryption.first_fingerprint()}
    return EncryptionKey.objects.get_or_create(id=True, defaults=defaults)[0]
