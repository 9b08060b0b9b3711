"""Checks the log's chain."""

import re
from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_log, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output


@command()
@click.option("--head", metavar="SEQ:HASH", help="An earlier head, which the log must still have.")
@policy_option
def log(session: Session, head: str | None, policy_file: Path) -> None:
    """Name the first row that was edited, removed or moved, or print the head.

    A log that was rewritten whole, or cut short, shows only against a head kept elsewhere.

    \b
    Example:
      a2a guard verify log
    """
    from a2a_comms.guard.state.log import Head

    given = re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", (head or "").strip().lower())
    if head is not None and not given:
        raise click.UsageError("--head takes SEQ:HASH, as this command prints it.")
    last = open_log(policy_file).verify(Head(int(given[1]), given[2]) if given else None)
    session.show(
        last._asdict(), [[str(last)]], lambda: output.say(f"The log is whole. Its head is {last}")
    )
