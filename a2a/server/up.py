"""`a2a-server up`: everything that the platform needs, in the foreground."""

import http.client
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from types import FrameType

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connections

from a2a import environment as env
from a2a.server import command_lines, ports
from a2a.server.backups import automatic
from a2a.server.command_lines import allow_many_connections
from a2a.server.data_folder import DataFolder
from a2a.server.embedded import https, stores
from a2a.server.embedded.children import Child, Children
from a2a.server.embedded.maintenance import Upkeep
from access.one_time_links import Link
from core import redis
from core.actors import SYSTEM
from core.schema import inspection, rules

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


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


def run(host: str, port: int, site: https.Site | None = None) -> None:
    folder = DataFolder.from_environment()
    os.environ["A2A_DATA_DIR"] = str(folder.path)
    with (
        suppress(KeyboardInterrupt),
        stopped_by_signals(),
        folder.claimed(),
        Children(folder) as children,
    ):
        address = ports.address_of(host)
        ports.refuse_if_unsafe(address)
        site = site and site.claimed()
        port, local = ports.free_port(address, port), ports.local_end(address)
        upstream = ports.with_port(local, port)
        folder.make_secrets()
        folder.write("address", f"{env.origin('A2A_PUBLIC_URL') or f'http://{upstream}'}\n")
        django.setup()

        if settings.EMBEDDED_POSTGRESQL:
            stores.start_postgresql(folder, children)
        if settings.EMBEDDED_REDIS:
            stores.start_redis(folder, children)
        setup_link = _prepare()

        allow_many_connections()
        web = _part("web", command_lines.web(address, port))
        for child in (
            web,
            _part("worker", command_lines.WORKER),
            _part("scheduler", command_lines.SCHEDULER),
        ):
            children.start(child)
        children.wait_until(lambda: _is_ready(local, port), web)
        notes = https.start(site, upstream, folder, children) if site else []
        _announce(folder, setup_link, notes)
        children.keep_running(Upkeep())


def migrate() -> None:
    if not rules.are_current():
        inspection.require_known(rules.OWNER)
        automatic.take_if_migrating()
        print("Migrating the database...", file=sys.stderr)
        call_command("migrate", verbosity=0, skip_checks=True)


def _prepare() -> Link | None:
    """Fail here, with one line, on all that would make the children fail."""
    # Models load only after Django is set up.
    from a2a.server import stored_secrets
    from access.operators import accounts

    redis.check()
    migrate()
    stored_secrets.renew(SYSTEM)
    link = accounts.issue_setup_link()
    connections.close_all()
    return link


def _part(name: str, command: list[str]) -> Child:
    # The parts import from their working folder, so it is one that holds no code.
    return Child(
        name, command, {"env": command_lines.environment(), "cwd": settings.A2A_DATA_FOLDER.logs}
    )


def _is_ready(host: str, port: int) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(host, port, timeout=5)) as connection,
    ):
        connection.request("GET", "/api/v1/ready")
        return connection.getresponse().status == 200
    return False


def _announce(folder: DataFolder, setup_link: Link | None, notes: list[str]) -> None:
    url = settings.A2A_PUBLIC_URL
    command = os.environ.get("A2A_SERVER_COMMAND", "a2a-server")
    lines = [f"A2A Comms is ready at {url}", "", f"  Data and logs   {folder.path}"]
    lines += [f"  {note}" for note in notes]
    if setup_link:
        lines.append(f"  First admin     {setup_link.url}")
    lines += [f"  Add an agent    {command} agent add NAME", "", "Press Ctrl-C to stop."]
    print("\n".join(lines), flush=True)
