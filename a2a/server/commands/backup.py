"""`a2a-server backup`"""

from pathlib import Path

import click

from a2a.server.backups import passphrases, taking
from a2a.server.commands import shell
from a2a.server.up import stopped_by_signals
from a2a_comms.terminal import output
from audit import trail
from audit.actions import Action
from core.refusals import SetupError
from core.schema import inspection, rules
from core.scopes import acting_as


@click.command(epilog="Example: a2a-server backup monday.a2abackup")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@passphrases.option
@click.option("--replace", is_flag=True, help="Replace FILE, once the new backup is whole.")
def backup(file: Path, passphrase_stdin: bool, replace: bool) -> None:
    """Write the database and its keys to one encrypted file, while the server runs."""
    if str(file) == "-":
        raise click.UsageError("A backup goes to a file, not to standard output.")
    if file.exists() and not (replace and file.is_file()):
        raise SetupError(f"{file} exists. Choose another name, or add --replace if it is a file.")
    inspection.require_known(rules.OWNER)
    passphrase, actor = passphrases.choose(passphrase_stdin), shell.actor()
    with stopped_by_signals():
        rows = taking.take(file, passphrase)
    size = file.stat().st_size
    output.say(f"Wrote {rows:,} rows and the keys to {file} ({size / 1e6:,.1f} MB).")
    if rules.are_current():  # this release cannot write to a database that it has not migrated
        with acting_as(actor):
            trail.record(actor, Action.BACKUP_TAKEN, rows=rows, bytes=size)
    output.note("Keep it on another machine. Without the passphrase nobody can restore it.")
