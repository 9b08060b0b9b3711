"""The `a2a-server migrate` command."""

from contextlib import nullcontext

import click
from django.conf import settings
from django.db import OperationalError, connection

from a2a.server import maintenance, up
from a2a_comms.terminal import output
from access.operators import accounts


@click.command(epilog="Example: a2a-server migrate")
def migrate() -> None:
    """Bring the database up to date. `up` does this too."""
    with maintenance.exclusive_database() if _is_embedded_and_stopped() else nullcontext():
        up.migrate()
        has_admin = accounts.has_admin()
    output.say("The database is up to date.")
    # The setup link is not printed, because a migration job's output often ends up in logs.
    if not has_admin:
        output.note("There is no admin yet. Get a link for one: a2a-server operator invite --admin")


def _is_embedded_and_stopped() -> bool:
    if not settings.EMBEDDED_POSTGRESQL:
        return False
    settings.A2A_DATA_FOLDER.require_instance()
    try:
        connection.ensure_connection()
    except OperationalError:
        return True
    return False
