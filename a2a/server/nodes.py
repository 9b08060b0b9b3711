"""`a2a-server web`, `worker` and `scheduler` each run one node, which has no data folder.

Each checks the setup and then replaces its process with the node's, so that signals reach the node.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

import click
import django
from django.db import connections
from redis import RedisError

from a2a import environment as env
from a2a.server import command_lines, ports
from a2a.server.data_folder import DEFAULT_PORT, NOWHERE
from a2a.server.up import stopped_by_signals
from core import redis
from core.actors import SYSTEM
from core.refusals import SetupError
from core.schema import inspection, rules

log = logging.getLogger(__name__)

_RANDOM = "the same on every node; make it with `openssl rand -hex 32`"
# A node that runs alone has no data folder, so these settings must come from the environment.
_NEEDED = {
    "DATABASE_URL": "postgresql://USER:PASSWORD@HOST:5432/DATABASE",
    "REDIS_URL": "redis://HOST:6379/0",
    "A2A_ENCRYPTION_KEYS": _RANDOM,
    "A2A_SECRET_KEY": _RANDOM,
    "A2A_PUBLIC_URL": "https://NAME, for the links that it gives out",
}


@click.command(epilog="Example: a2a-server web --host 0.0.0.0")
@click.option("--host", default=ports.LOOPBACK, show_default=True, help="The address to listen on.")
@ports.option("--port", DEFAULT_PORT, "0 takes any free one.")
def web(host: str, port: int) -> None:
    """Run only the web server, as one node of many.

    Like `worker` and `scheduler`, it takes its stores and secrets from the environment. It refuses
    files without A2A_FILES_URL. On SIGTERM it answers the requests under way, and then exits.
    """
    address = ports.resolve(host)
    _require_environment(*_NEEDED)
    ports.refuse_if_unsafe(address)
    _exec(command_lines.web(address, ports.free_port(address, port)), _wait_for_stores)


@click.command(epilog="Example: a2a-server worker")
def worker() -> None:
    """Run only a worker, which delivers webhooks, seals and sweeps."""
    _require_environment("DATABASE_URL", "REDIS_URL", "A2A_ENCRYPTION_KEYS", "A2A_PUBLIC_URL")
    _exec(command_lines.WORKER, _wait_for_stores)


@click.command(epilog="Example: a2a-server scheduler")
def scheduler() -> None:
    """Run only the scheduler. One is needed, and a second does no harm."""
    _require_environment("REDIS_URL")
    _exec(command_lines.SCHEDULER, redis.check)


def _require_environment(*names: str) -> None:
    """Turn the data folder off and require these variables. Call this before settings are read."""
    os.environ["A2A_DATA_DIR"] = NOWHERE
    missing = [f"{name}: {_NEEDED[name]}" for name in names if not env.text(name)]
    if missing:
        lead = "A part that runs alone takes these from the environment, and they are not set."
        raise SetupError("\n  ".join([lead, *missing]))


def _exec(command: list[str], prepare: Callable[[], None]) -> None:
    with suppress(KeyboardInterrupt), stopped_by_signals():
        prepare()
        command_lines.allow_many_connections()
        os.chdir("/")  # A node imports from its working folder, so that must hold no code.
        os.execve(command[0], command, command_lines.environment())  # noqa: S606


def _wait_for_stores() -> None:
    with suppress(RedisError):  # The kill switch and sealing must work while Redis is down.
        redis.check()
    django.setup()
    from a2a.server import stored_secrets  # Models load only after Django is set up.

    if not rules.are_current():
        inspection.require_known_to_server()
        log.warning("Waiting for this release's `a2a-server migrate`.")
        while not rules.are_current():
            time.sleep(0.5)
    stored_secrets.renew(SYSTEM)
    connections.close_all()
