"""Re-encrypts the secrets in the database when the encryption key changes."""

import secrets

from django.conf import settings

from access import encryption_keys
from audit import signing_keys
from core.actors import Actor
from core.scopes import system_scope
from webhooks import subscriptions


def renew(actor: Actor) -> None:
    """Encrypt every stored secret under the first encryption key, in one transaction."""
    with system_scope():
        encryption_keys.reencrypt_all(actor)
        subscriptions.reencrypt_secrets()
        signing_keys.renew_secrets()


def rotate_key(actor: Actor) -> None:
    """Replace the key in the data folder. After a crash at any step, it holds the key in use."""
    folder, new = settings.A2A_DATA_FOLDER, secrets.token_hex(32)
    settings.A2A_ENCRYPTION_KEYS = [new, *settings.A2A_ENCRYPTION_KEYS]
    folder.keep_secrets(encryption_keys=",".join(settings.A2A_ENCRYPTION_KEYS))
    renew(actor)
    folder.keep_secrets(encryption_keys=new)
