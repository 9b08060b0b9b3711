"""The commands `a2a-server freeze` and `a2a-server env`."""

import click
from django.conf import settings

from a2a.server.commands import shell
from a2a_comms.terminal import output, wording
from access.operators import accounts
from contracts import kill_switch


@click.command(epilog='Example: a2a-server freeze --reason "alpha is leaking data"')
@click.option("--reason", required=True, help="Shown to whoever turns it off again.")
def freeze(reason: str) -> None:
    """Turn the kill switch on: stop every agent and end every contract.

    Only an admin in the dashboard can turn it off.
    """
    actor = shell.actor()
    was_off = kill_switch.turn_on(actor, reason)
    output.say(f"The kill switch {'is' if was_off else 'was already'} on. No agent can write.")
    output.say(f"Ended {wording.count(kill_switch.close_contracts(actor), 'open contract')}.")
    output.note(f"An admin can turn it off at {settings.A2A_PUBLIC_URL}")
    if not accounts.has_admin():
        output.note("There is no admin yet. Add one: a2a-server operator add NAME --admin")


@click.command(epilog="Example: a2a-server env")
def env() -> None:
    """Print the addresses of the stores, with the server's restricted role."""
    if settings.EMBEDDED_POSTGRESQL:
        settings.A2A_DATA_FOLDER.require_instance()
    click.echo(f"DATABASE_URL={settings.DATABASE_URL}\nREDIS_URL={settings.REDIS_URL}")
