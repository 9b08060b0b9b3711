"""The `a2a-server file` commands."""

import click

from a2a.server import stored_files
from a2a_comms.terminal import output, wording


@click.group()
def file() -> None:
    """Look after the store of agents' files."""


@file.command(epilog="Example: a2a-server file prune --yes")
@click.option("--yes", is_flag=True, help="Delete them. Without this they are only listed.")
def prune(yes: bool) -> None:
    """Delete the files in the store that the database does not know, as after a restore.

    If another instance uses the same store, those are its files.
    """
    strays = stored_files.strays()
    if yes:
        stored_files.delete(strays)
    for name in strays:
        output.say(name)
    number = wording.count(len(strays), "file")
    if not strays:
        output.note("The database knows every file in the store.")
    else:
        output.note(f"Deleted {number}." if yes else f"Add --yes to delete {number} for good.")
