"""`a2a-server restore`"""

from datetime import datetime
from pathlib import Path

import click
from django.conf import settings

from a2a.server import offline
from a2a.server.backups import automatic, passphrases, reading, restoring
from a2a.server.commands import shell
from a2a_comms.terminal import output, wording


@click.command(epilog="Example: a2a-server restore monday.a2abackup --data-dir restored")
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@passphrases.option
@click.option("--check", is_flag=True, help="Only read the file through, and say if it is whole.")
@click.option("--replace", is_flag=True, help="Discard the database that is there.")
def restore(file: Path, passphrase_stdin: bool, check: bool, replace: bool) -> None:
    """Bring an instance back from a backup, with the server stopped.

    The whole file is checked before anything is changed.
    """

    def passphrase() -> str:
        known = None if passphrase_stdin else automatic.passphrase_of(file)
        return known or passphrases.ask(passphrase_stdin)

    with reading.opened(file, passphrase) as backup:
        taken = wording.exact(datetime.fromisoformat(backup.manifest.taken_at))
        if check:
            output.say(f"{file} is whole: {backup.rows:,} rows, taken {taken}.")
            return
        with offline.database_alone(backup.manifest.encryption_keys):
            restoring.restore(shell.actor(), backup, replace=replace)
    how = "Start it: a2a-server up" if settings.EMBEDDED_POSTGRESQL else "Start the nodes again."
    output.say(f"Restored {backup.rows:,} rows, taken {taken}. {how}")
    output.warn(
        "Keys revoked since then are valid again, so revoke them again. Suspensions, disabled "
        "operators, passwords, redactions and the kill switch are also as they were then. "
        "So are the platform's signing and encryption keys: if you had rotated one, do it again."
    )
    output.note("The feed has a new epoch, which tells agents that their cursors are void.")
