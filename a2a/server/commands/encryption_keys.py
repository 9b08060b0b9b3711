"""The `a2a-server encryption-key` commands."""

import click
from django.conf import settings

from a2a import environment
from a2a.server import maintenance, stored_secrets, up
from a2a.server.commands import shell
from a2a_comms.terminal import output
from access import encryption_keys
from core.refusals import SetupError


@click.group()
def encryption_key() -> None:
    """Replace the key that stored secrets are encrypted under."""


@encryption_key.command(epilog="Example: a2a-server encryption-key rotate")
def rotate() -> None:
    """Encrypt every stored secret under a new key, with the server stopped."""
    folder = settings.A2A_DATA_FOLDER
    if environment.text("A2A_ENCRYPTION_KEYS"):
        raise SetupError(
            "The key comes from A2A_ENCRYPTION_KEYS, which this command cannot change. Start every "
            "node with OLD,NEW there, then with NEW,OLD, and then with NEW alone."
        )
    folder.require_instance()
    with maintenance.exclusive_database():
        up.migrate()
        encryption_keys.require_readable()
        stored_secrets.rotate_key(shell.actor())
    output.say("Every stored secret is under a new key. Agents notice nothing.")
    output.note(f"Renew your copy of {folder.path / 'secrets.json'}. Older backups still restore.")
