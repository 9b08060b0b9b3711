"""The `a2a-server signing-key` commands."""

import click

from a2a.server.commands import shell
from a2a_comms.terminal import output
from access import encryption_keys
from audit import signing_keys


@click.group()
def signing_key() -> None:
    """List and rotate the keys that sign transcripts and seals."""


@signing_key.command(epilog="Example: a2a-server signing-key rotate")
def rotate() -> None:
    """Sign with a new key from now on. What the older ones signed still verifies."""
    encryption_keys.require_servers_key()
    output.say(f"The platform now signs with {signing_keys.rotate(shell.actor()).kid}.")


@signing_key.command("list", epilog="Example: a2a-server signing-key list --json > jwks.json")
@shell.json_option
def list_(as_json: bool) -> None:
    """List the keys, newest first. --json prints their public halves as a JWKS."""
    encryption_keys.require_servers_key()
    if as_json:
        output.print_json(signing_keys.jwks())
        return
    keys = signing_keys.in_use()
    rows = [{"kid": key.kid, "created_at": key.created_at, "signs": key is keys[0]} for key in keys]
    shell.show_rows(rows, as_json)
