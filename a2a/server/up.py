"""`a2a-server up`: everything that the platform needs, in the foreground."""

import errno
import http.client
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from types import FrameType

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connections

from a2a.server import stores
from a2a.server.backups import automatic
from a2a.server.children import Child, Children
from a2a.server.folder import DataFolder
from a2a.server.upkeep import Upkeep
from core import redis, rules
from core.actors import SYSTEM
from core.links import Link
from core.refusals import SetupError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # noqa: S104


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal raise `KeyboardInterrupt`, but only once."""

    def stop(_number: int, _frame: FrameType | None) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: None)  # a second one must not cut the clean-up short
        raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    yield


def run(host: str, port: int) -> None:
    folder = DataFolder.from_environment()
    os.environ["A2A_DATA_DIR"] = str(folder.path)
    with (
        suppress(KeyboardInterrupt),
        stopped_by_signals(),
        folder.claimed(),
        Children(folder) as children,
    ):
        host, port = _free_address(host, port)
        local = _ANY_ADDRESS.get(host, host)
        folder.make_secrets()
        folder.write("address", f"http://{f'[{local}]' if ':' in local else local}:{port}\n")
        django.setup()

        if settings.EMBEDDED_POSTGRESQL:
            stores.start_postgresql(folder, children)
        if settings.EMBEDDED_REDIS:
            stores.start_redis(folder, children)
        setup_link = _prepare()

        allow_many_connections()
        web = _web_server(host, port)
        for child in (web, *_celery()):
            children.start(child)
        children.wait_until(lambda: _is_ready(local, port), web)
        _announce(folder, setup_link)
        children.keep_running(Upkeep())


def migrate() -> None:
    rules.refuse_newer_schema()
    if not rules.are_current():
        automatic.take_if_migrating()
        print("Migrating the database...", file=sys.stderr)
        call_command("migrate", verbosity=0, skip_checks=True)


def _free_address(host: str, port: int) -> tuple[str, int]:
    """The host as an address, and the port, chosen by the system if it is 0."""
    try:
        found = socket.getaddrinfo(host.strip("[] "), port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        with socket.create_server(address, family=family) as probe:
            return str(address[0]), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is in use. Choose another with --port.") from None
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}.") from None


def _prepare() -> Link | None:
    """Fail here, with one line, on all that would make the children fail."""
    # Models load only after Django is set up.
    from a2a.server import stored_secrets
    from access import operators

    redis.client().ping()
    migrate()
    stored_secrets.renew(SYSTEM)
    link = operators.issue_setup_link()
    connections.close_all()
    return link


def allow_many_connections() -> None:
    """Every waiting agent and delivery holds a socket, and a shell may allow as few as 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65_536, 10_240, hard):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(wanted, soft), hard))
            return


def _python(name: str, *arguments: str) -> Child:
    environment = {**os.environ, "PYTHONUNBUFFERED": "1", "C_FORCE_ROOT": "1"}
    # Only the launcher migrates, so only it needs the owner's password.
    environment.pop("A2A_MIGRATION_DATABASE_URL", None)
    # Both programs import from their working folder, so it is one that holds no code.
    options = {"env": environment, "cwd": settings.A2A_DATA_FOLDER.logs}
    return Child(name, [sys.executable, "-m", *arguments], options)


def _web_server(host: str, port: int) -> Child:
    return _python(
        "web",
        "granian",
        "--interface=asgi",
        "--no-ws",
        f"--host={host}",
        f"--port={port}",
        f"--workers={settings.A2A_WEB_WORKERS}",
        "--backpressure=16384",  # connections for each process; most of them only wait
        "--respawn-failed-workers",
        "--workers-kill-timeout=5",
        "a2a.asgi:application",
    )


def _celery() -> list[Child]:
    celery = ["celery", "--app=a2a.celery", "--quiet"]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return [
        _python("worker", *celery, "worker", "--pool=threads", "--concurrency=2", *alone),
        _python("scheduler", *celery, "beat"),
    ]


def _is_ready(host: str, port: int) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(host, port, timeout=5)) as connection,
    ):
        connection.request("GET", "/api/v1/ready")
        return connection.getresponse().status == 200
    return False


def _announce(folder: DataFolder, setup_link: Link | None) -> None:
    url = settings.A2A_PUBLIC_URL
    command = os.environ.get("A2A_SERVER_COMMAND", "a2a-server")
    lines = [f"A2A Comms is ready at {url}", "", f"  Data and logs   {folder.path}"]
    if setup_link:
        lines.append(f"  First admin     {setup_link.url}")
    lines += [f"  Add an agent    {command} agent add NAME", "", "Press Ctrl-C to stop."]
    print("\n".join(lines), flush=True)
