"""The `a2a-server` command and `up`. Every other subcommand is loaded on demand."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click
import django

from a2a.server import ports
from a2a.server.data_folder import DEFAULT_PORT
from a2a.server.errors import one_line_errors
from core.refusals import SetupError

# This gives each command's module. Those in commands/ need models, so Django is set up first.
_LAZY_COMMANDS = {
    **dict.fromkeys(["web", "worker", "scheduler"], "nodes"),
    "demo": "demo",
    "doctor": "doctor",
    "agent": "commands.agents",
    "audit": "commands.audit",
    "backup": "commands.backups",
    "contract": "commands.contracts",
    "encryption-key": "commands.encryption_keys",
    "file": "commands.files",
    "key": "commands.keys",
    "message": "commands.messages",
    "migrate": "commands.migrate",
    "operator": "commands.operators",
    "purge": "commands.purge",
    "restore": "commands.backups",
    "signing-key": "commands.signing_keys",
    "team": "commands.teams",
    "freeze": "commands.platform",
    "env": "commands.platform",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *_LAZY_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (name := _LAZY_COMMANDS.get(cmd_name)) is None:
            return super().get_command(ctx, cmd_name)
        if name.startswith("commands."):
            django.setup()
        module = import_module(f"a2a.server.{name}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take --data-dir from anywhere on the line, before any settings are read."""
        rest, remaining = [], iter(args)
        for argument in remaining:
            name, equals, value = argument.partition("=")
            if argument != argument.encode(errors="replace").decode():
                raise SetupError(f"{argument!r} is not valid UTF-8.")
            if argument == "--":
                rest += [argument, *remaining]
            elif name != "--data-dir":
                rest.append(argument)
            elif folder := (value if equals else next(remaining, "")).strip():
                os.environ["A2A_DATA_DIR"] = folder
            else:
                raise click.UsageError("--data-dir needs a folder.", ctx)
        return super().parse_args(ctx, rest)


_data_dir: Callable[..., Any] = click.option(
    "--data-dir",
    metavar="FOLDER",
    expose_value=False,
    help="The data folder, for any command. Also A2A_DATA_DIR.",
)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 a store is unreachable.",
)
@_data_dir
@click.version_option(package_name="a2a-comms")
def server() -> None:
    """Run and operate an A2A Comms platform."""


@server.command(epilog="Example: a2a-server up --domain a2a.example.com")
@click.option("--host", help="The address to listen on. Default: 127.0.0.1, or all for a domain.")
@ports.option("--port", DEFAULT_PORT, "0 takes any free one. With --domain, only Caddy uses it.")
@click.option("--domain", metavar="NAME", help="Serve https://NAME, with a certificate for it.")
@ports.option("--https-port", 443, "With --domain.")
@ports.option("--http-port", 80, "With --domain. It only redirects, and proves the domain.")
@_data_dir
def up(host: str | None, port: int, domain: str | None, https_port: int, http_port: int) -> None:
    """Run the platform, until Ctrl-C.

    Starts the web server, and a worker that is also the scheduler. Unless DATABASE_URL and
    REDIS_URL are set, it also runs a private PostgreSQL and Redis, and with --domain it runs Caddy.
    It downloads any of those that is not installed.
    """
    from a2a.server.embedded import https
    from a2a.server.up import run

    if domain is not None:
        run(
            ports.LOOPBACK,
            port,
            https.Site(https.parse_domain(domain), host, https_port, http_port),
        )
    elif (https_port, http_port) == (443, 80):
        run(host or ports.LOOPBACK, port)
    else:
        raise click.UsageError("--https-port and --http-port need --domain.")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "a2a.settings"
    with one_line_errors():
        server(prog_name="a2a-server")
