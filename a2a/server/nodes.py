"""`a2a-server web`, `worker` and `scheduler`: one part alone, with nothing written to disk.

Each checks what would make the part fail, and then becomes it, so that signals reach the part.
"""

import logging
import os
import time
from contextlib import suppress

import django
from django.db import DEFAULT_DB_ALIAS, ProgrammingError, connections
from redis import RedisError

from a2a import environment as env
from a2a.server import command_lines, ports
from a2a.server.data_folder import NOWHERE
from a2a.server.up import stopped_by_signals
from core import redis
from core.actors import SYSTEM
from core.refusals import SetupError
from core.schema import inspection, rules

log = logging.getLogger(__name__)

_RANDOM = "the same on every node; make it with `openssl rand -hex 32`"
# What `up` would have kept in the data folder.
_NEEDED = {
    "DATABASE_URL": "postgresql://USER:PASSWORD@HOST:5432/DATABASE",
    "REDIS_URL": "redis://HOST:6379/0",
    "A2A_ENCRYPTION_KEYS": _RANDOM,
    "A2A_SECRET_KEY": _RANDOM,
    "A2A_PUBLIC_URL": "https://NAME, for the links that it gives out",
}


def web(host: str, port: int) -> None:
    address = ports.address_of(host)
    _settle_on(*_NEEDED)
    ports.refuse_if_unsafe(address)
    _become(command_lines.web(address, ports.free_port(address, port)), uses_database=True)


def worker() -> None:
    _settle_on("DATABASE_URL", "REDIS_URL", "A2A_ENCRYPTION_KEYS", "A2A_PUBLIC_URL")
    _become(command_lines.WORKER, uses_database=True)


def scheduler() -> None:
    _settle_on("REDIS_URL")
    _become(command_lines.SCHEDULER, uses_database=False)


def _settle_on(*names: str) -> None:
    """Before the settings are read: these come from the environment, and none from a folder."""
    os.environ["A2A_DATA_DIR"] = NOWHERE
    missing = [f"{name}: {_NEEDED[name]}" for name in names if not env.text(name)]
    if missing:
        lead = "A part that runs alone takes these from the environment, and they are not set."
        raise SetupError("\n  ".join([lead, *missing]))


def _become(command: list[str], *, uses_database: bool) -> None:
    with suppress(KeyboardInterrupt), stopped_by_signals():
        if uses_database:
            with suppress(RedisError):  # the kill switch and sealing must work while it is down
                redis.check()
            _join_the_database()
        else:
            redis.check()
        command_lines.allow_many_connections()
        os.chdir("/")  # the parts import from their working folder
        os.execve(command[0], command, command_lines.environment())  # noqa: S606


def _join_the_database() -> None:
    django.setup()
    from a2a.server import stored_secrets  # models load only after Django is set up

    if not rules.are_current():
        with suppress(ProgrammingError):  # a first migration has not granted anything yet
            inspection.require_known(DEFAULT_DB_ALIAS)
        log.warning("Waiting for this release's `a2a-server migrate`.")
        while not rules.are_current():
            time.sleep(0.5)
    stored_secrets.renew(SYSTEM)
    connections.close_all()
