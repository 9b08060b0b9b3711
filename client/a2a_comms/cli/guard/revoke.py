"""Takes granted paths back."""

from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.guard.requests import show_grants
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError


@command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--all", "everything", is_flag=True, help="Revoke every grant.")
@policy_option
def revoke(session: Session, path: Path | None, everything: bool, policy_file: Path) -> None:
    """End the grants of a path, and stop the runs that hold them.

    \b
    Example:
      a2a guard revoke ~/reports
    """
    if everything == bool(path):
        raise click.UsageError("Give either a path or --all.")
    with open_broker(policy_file) as broker:
        gone = broker.grants.revoke(path and path.expanduser().absolute())
    if path and not gone:
        raise A2AError(f"{path} is not granted. `a2a guard requests --grants` lists what is.")
    show_grants(session, gone)
    session.hint("Revoked." if gone else "Nothing was granted.")
