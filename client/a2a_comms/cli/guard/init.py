"""Makes a guard."""

import shlex
from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output


@command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
def init(session: Session, folder: Path) -> None:
    """Write a policy and a sample handler that work at once.

    \b
    Example:
      a2a guard init my-agent
    """
    from a2a_comms.guard.hosts import installing
    from a2a_comms.guard.policy import starting

    written = starting.create(folder := folder.expanduser())
    with open_broker(folder) as broker:
        broker.log.append("init", {}, redact=False)
    session.show(
        {"written": [str(each) for each in written]},
        [[each] for each in written],
        lambda: output.say(f"Wrote {', '.join(map(str, written))}."),
    )
    for line in () if session.json else installing.instructions(broker.policy.places.file):
        output.note(line)
    there = "" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && "
    session.hint(f"Next: {there}a2a guard doctor && a2a guard serve")
