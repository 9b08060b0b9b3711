"""Prints the settings that make a host ask the guard."""

from pathlib import Path

import click

from a2a_comms.cli.base import Word, command
from a2a_comms.cli.guard._shared import policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output


@command()
@click.argument(
    "host", metavar="[claude|openclaw]", required=False, type=Word(["claude", "openclaw"])
)
@policy_option
def hooks(session: Session, host: str | None, policy_file: Path) -> None:
    """Say how to put your own agent under the guard, or print one host's settings.

    \b
    Example:
      a2a guard hooks claude > hooks.json && claude --settings hooks.json
    """
    from a2a_comms.guard.hosts import installing
    from a2a_comms.guard.policy import loading

    file = loading.load(policy_file).places.file
    settings = {"claude": installing.for_claude(file), "openclaw": installing.for_openclaw(file)}
    if host or session.json:
        output.print_json(settings[host] if host else settings)
    else:
        for line in installing.instructions(file):
            output.say(line)
