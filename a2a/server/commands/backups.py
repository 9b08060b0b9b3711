"""The commands `a2a-server backup` and `a2a-server restore`."""

import sys
from datetime import datetime
from pathlib import Path

import click
from django.conf import settings

from a2a.server import maintenance, stored_files
from a2a.server.backups import automatic, reader, restoring, writer
from a2a.server.commands import shell
from a2a.server.up import stopped_by_signals
from a2a_comms.terminal import output, wording
from audit import trail
from audit.actions import Action
from contracts.files import storage
from core.refusals import SetupError
from core.schema import inspection, rules
from core.scopes import acting_as

MIN_PASSPHRASE_LENGTH, MAX_PASSPHRASE_BYTES = 12, 4096

_passphrase_stdin = click.option(
    "--passphrase-stdin", is_flag=True, help="Read the passphrase from standard input."
)


@click.command(epilog="Example: a2a-server backup monday.a2abackup")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@_passphrase_stdin
@click.option("--replace", is_flag=True, help="Replace FILE, once the new backup is whole.")
@click.option("--without-files", is_flag=True, help="Leave out the files that agents have sent.")
def backup(file: Path, passphrase_stdin: bool, replace: bool, without_files: bool) -> None:
    """Write the database, its keys and the files to one encrypted file, while the server runs.

    Files in an S3 store are left out.
    """
    if str(file) == "-":
        raise click.UsageError("A backup goes to a file, not to standard output.")
    if file.exists() and not (replace and file.is_file()):
        raise SetupError(f"{file} exists. Choose another name, or add --replace if it is a file.")
    inspection.require_known(rules.OWNER)
    passphrase, actor = _read_passphrase(passphrase_stdin, confirm=True), shell.actor()
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise click.UsageError(
            f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters: "
            "it alone guards every key."
        )
    with stopped_by_signals():
        written = writer.write_backup(file, passphrase, with_files=not without_files)
    size, held = file.stat().st_size, _amounts(written.rows, written.files)
    output.say(f"Wrote {held} and the keys to {file} ({size / 1e6:,.1f} MB).")
    if rules.are_current():  # This release cannot write to an unmigrated database.
        with acting_as(actor):
            trail.record(
                actor, Action.BACKUP_TAKEN, rows=written.rows, files=written.files, bytes=size
            )
    if written.files_left_out:
        left_out = wording.count(written.files_left_out, "file")
        where = stored_files.place() if storage.exists() else "the nodes' A2A_FILES_URL"
        output.warn(f"It leaves out {left_out} in {where}. Take a copy of that store as well.")
    output.note("Keep it on another machine. Without the passphrase nobody can restore it.")
    if written.lost_files:
        raise SetupError(written.describe_loss())


@click.command(epilog="Example: a2a-server restore monday.a2abackup --data-dir restored")
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@_passphrase_stdin
@click.option("--check", is_flag=True, help="Only read the file through, and say if it is whole.")
@click.option("--replace", is_flag=True, help="Discard the database and files that are there.")
def restore(file: Path, passphrase_stdin: bool, check: bool, replace: bool) -> None:
    """Bring an instance back from a backup, with the server stopped.

    The whole file is checked before anything is changed.
    """

    def passphrase() -> str:
        known = None if passphrase_stdin else automatic.passphrase_of(file)
        return known or _read_passphrase(passphrase_stdin)

    with reader.open_backup(file, passphrase) as backup:
        taken = wording.exact(datetime.fromisoformat(backup.manifest.taken_at))
        held = _amounts(backup.rows, backup.file_count)
        if left_out := backup.manifest.files - backup.file_count:
            output.warn(
                f"The backup leaves out {wording.count(left_out, 'file')}. After a restore, copy "
                "them into the store. `a2a-server doctor` finds those that it lacks."
            )
        if check:
            output.say(f"{file} is whole: {held}, taken {taken}.")
            return
        with maintenance.exclusive_database(backup.manifest.encryption_keys):
            restoring.restore(shell.actor(), backup, replace=replace)
    how = "Start it: a2a-server up" if settings.EMBEDDED_POSTGRESQL else "Start the nodes again."
    output.say(f"Restored {held}, taken {taken}. {how}")
    output.warn(
        "Keys revoked since then are valid again, so revoke them again. Suspensions, disabled "
        "operators, passwords, redactions and the kill switch are also as they were then. "
        "So are the platform's signing and encryption keys: if you had rotated one, do it again."
    )
    output.note("The feed has a new epoch, which tells agents that their cursors are void.")


def _amounts(rows: int, files: int) -> str:
    return f"{rows:,} rows, {wording.count(files, 'file')}" if files else f"{rows:,} rows"


def _read_passphrase(from_stdin: bool, *, confirm: bool = False) -> str:
    if not from_stdin:
        return shell.prompt_secret("passphrase", confirm=confirm)
    data = sys.stdin.buffer.read(MAX_PASSPHRASE_BYTES + 1)
    if len(data) > MAX_PASSPHRASE_BYTES:
        raise click.UsageError(f"The passphrase is longer than {MAX_PASSPHRASE_BYTES:,} bytes.")
    passphrase = shell.decode_secret("passphrase", data)
    if len(passphrase.splitlines()) != 1:
        raise click.UsageError("Standard input must hold the passphrase, on one line.")
    return passphrase
