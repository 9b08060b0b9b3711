"""What the guard's commands share."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from a2a_comms.cli.base import Group

policy_option = click.option(
    "--policy",
    "policy_file",
    metavar="FILE",
    envvar="A2A_GUARD_POLICY",
    default="guard.toml",
    type=click.Path(path_type=Path),
    help="Default: A2A_GUARD_POLICY, or guard.toml in the current folder.",
)


class Discovered(Group):
    """A group whose commands are the modules of `package`, each imported only when it is used."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        with os.scandir(import_module(self._package).__path__[0]) as entries:
            names = (each.name.removesuffix(".py") for each in entries)
            return sorted(name for name in names if name.isalpha())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"{self._package}.{cmd_name}"), cmd_name)
        return command
