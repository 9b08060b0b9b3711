"""The `a2a-server team` commands."""

import click

from a2a.server.commands import shell
from a2a_comms.terminal import output
from access.operators import roles, teams


@click.group()
def team() -> None:
    """Group operators and their agents. If you are alone, you need none."""


@team.command(epilog="Example: a2a-server team add billing")
@click.argument("name")
def add(name: str) -> None:
    """Add a team."""
    output.say(f"Added the team {teams.add(shell.actor(), name).name}.")


@team.command("list", epilog="Example: a2a-server team list")
@shell.json_option
def list_(as_json: bool) -> None:
    """List every team, with its operators and agents."""
    rows = [
        {
            "name": each.name,
            "operators": tuple(sorted(member.name for member in each.operators.all())),
            "agents": tuple(sorted(agent.name for agent in each.agents.all())),
        }
        for each in teams.with_members(shell.actor())
    ]
    shell.show_rows(rows, as_json, if_empty="No teams yet. Add one: a2a-server team add NAME")


@team.command(epilog="Example: a2a-server team join billing night-shift")
@click.argument("team_name", metavar="TEAM")
@click.argument("operator")
def join(team_name: str, operator: str) -> None:
    """Put an operator in a team."""
    member = roles.change(shell.actor(), operator, join=[team_name])
    output.say(f"{member.name} is in the team {team_name}.")


@team.command(epilog="Example: a2a-server team leave billing night-shift")
@click.argument("team_name", metavar="TEAM")
@click.argument("operator")
def leave(team_name: str, operator: str) -> None:
    """Take an operator out of a team."""
    member = roles.change(shell.actor(), operator, leave=[team_name])
    output.say(f"{member.name} has left the team {team_name}.")
