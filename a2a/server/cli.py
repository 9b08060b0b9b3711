"""The `a2a-server` command, with the subcommands that start before Django is set up."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click
import django

from a2a.server.data_folder import DEFAULT_PORT
from a2a.server.errors import one_line_errors
from a2a.server.ports import LOOPBACK
from core.refusals import SetupError

# These commands need Django's models, so they load on demand from their modules in commands/.
_LAZY_COMMANDS = {
    "agent": "agents",
    "audit": "audit",
    "backup": "backups",
    "encryption-key": "encryption_keys",
    "key": "keys",
    "message": "messages",
    "migrate": "migrate",
    "operator": "operators",
    "restore": "backups",
    "signing-key": "signing_keys",
    "team": "teams",
    "freeze": "platform",
    "env": "platform",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *_LAZY_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (name := _LAZY_COMMANDS.get(cmd_name)) is None:
            return super().get_command(ctx, cmd_name)
        django.setup()
        module = import_module(f"a2a.server.commands.{name}")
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


def _port(name: str, default: int, meaning: str) -> Callable[..., Any]:
    return click.option(
        name, type=click.IntRange(0, 65535), default=default, show_default=True, help=meaning
    )


@server.command(epilog="Example: a2a-server up --domain a2a.example.com")
@click.option("--host", help="The address to listen on. Default: 127.0.0.1, or all for a domain.")
@_port("--port", DEFAULT_PORT, "0 takes any free one. With --domain, only Caddy uses it.")
@click.option("--domain", metavar="NAME", help="Serve https://NAME, with a certificate for it.")
@_port("--https-port", 443, "With --domain.")
@_port("--http-port", 80, "With --domain. It only redirects, and proves the domain.")
@_data_dir
def up(host: str | None, port: int, domain: str | None, https_port: int, http_port: int) -> None:
    """Run the platform, until Ctrl-C.

    Starts the web server, the worker and the scheduler. Unless DATABASE_URL and REDIS_URL are
    set, it also runs a private PostgreSQL and Redis, and with --domain it runs Caddy. It downloads
    any of those that is not installed.
    """
    from a2a.server.embedded import https
    from a2a.server.up import run

    if domain is not None:
        run(LOOPBACK, port, https.Site(https.domain_of(domain), host, https_port, http_port))
    elif (https_port, http_port) == (443, 80):
        run(host or LOOPBACK, port)
    else:
        raise click.UsageError("--https-port and --http-port need --domain.")


@server.command(epilog="Example: a2a-server web --host 0.0.0.0")
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@_port("--port", DEFAULT_PORT, "0 takes any free one.")
def web(host: str, port: int) -> None:
    """Run only the web server, as one node of many.

    Like `worker` and `scheduler`, it takes its stores and secrets from the environment and writes
    no file. On SIGTERM it answers the requests under way, and then exits.
    """
    from a2a.server import nodes

    nodes.web(host, port)


@server.command(epilog="Example: a2a-server worker")
def worker() -> None:
    """Run only a worker, which delivers webhooks, seals and sweeps."""
    from a2a.server import nodes

    nodes.worker()


@server.command(epilog="Example: a2a-server scheduler")
def scheduler() -> None:
    """Run only the scheduler. One is needed, and a second does no harm."""
    from a2a.server import nodes

    nodes.scheduler()


@server.command(epilog="Example: a2a-server demo")
@click.option("--keep", is_flag=True, help="Then leave it running, to look at the dashboard.")
@click.option("--guard", is_flag=True, help="Instead, watch the guard contain a fooled agent.")
def demo(keep: bool, guard: bool) -> None:
    """Watch two agents complete a contract on a throw-away instance."""
    from a2a.server.demo import run

    run(keep, guard)


@server.command(epilog="Example: a2a-server doctor")
@click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")
def doctor(as_json: bool) -> None:
    """Check the instance, and say how to mend what is wrong.

    The exit code is 1 if a check fails. A warning is not a failure.
    """
    from a2a.server.doctor import run

    run(as_json)


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "a2a.settings"
    with one_line_errors():
        server(prog_name="a2a-server")
