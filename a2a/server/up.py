"""`a2a-server up` is the launcher, which runs all that the platform needs in the foreground."""

import http.client
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from types import FrameType

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connections

from a2a import environment as env
from a2a.server import command_lines, ports, web
from a2a.server.data_folder import DEFAULT_BACKUP_DAYS, DataFolder
from a2a.server.embedded import forking, https, log_rotation, stores
from a2a.server.embedded.supervisor import Child, Supervisor, report
from access.one_time_links import Link
from core import redis
from core.actors import SYSTEM
from core.refusals import SetupError
from core.schema import inspection, rules
from oversight import disk

DISK_WARNING_SECONDS = 3600
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """Make the first Ctrl-C, SIGTERM or hang-up raise `KeyboardInterrupt`."""

    def stop(_number: int, _frame: FrameType | None) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: None)  # A second signal must not stop the clean-up.
        raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup ignores SIGHUP on purpose.
            signal.signal(number, stop)
    yield


def run(host: str, port: int, site: https.Site | None = None) -> None:
    folder = DataFolder.from_environment()
    os.environ["A2A_DATA_DIR"] = str(folder.path)
    with (
        suppress(KeyboardInterrupt),
        stopped_by_signals(),
        folder.claimed(),
        Supervisor(folder) as supervisor,
    ):
        address = ports.resolve(host)
        ports.refuse_if_unsafe(address)
        site = site and site.claimed()
        port, local = ports.free_port(address, port), ports.local_address(address)
        upstream = ports.with_port(local, port)
        folder.make_secrets()
        _keep_settings(folder)
        folder.write("address", f"{env.origin('A2A_PUBLIC_URL') or f'http://{upstream}'}\n")
        django.setup()

        if settings.EMBEDDED_POSTGRESQL:
            stores.start_postgresql(folder, supervisor)
        if settings.EMBEDDED_REDIS:
            stores.start_redis(folder, supervisor)
        setup_link = _prepare()
        back_up_if_due = _schedule_backups(supervisor)
        connections.close_all()
        redis.client().connection_pool.disconnect()

        if forking.CAN_FORK:
            web.load()
        command_lines.allow_many_connections()
        web_server = _node("web", command_lines.web(address, port))
        supervisor.start(web_server)
        supervisor.start(_node("worker", command_lines.WORKER_WITH_SCHEDULER))
        supervisor.wait_until(lambda: _is_ready(local, port), web_server)
        notes = https.start(site, upstream, folder, supervisor) if site else []
        _print_banner(folder, setup_link, notes)
        _supervise(folder, supervisor, back_up_if_due)


def _keep_settings(folder: DataFolder) -> None:
    """Note where files and backups go, so that commands follow without being given the settings."""
    days = env.days("A2A_BACKUP_DAYS", DEFAULT_BACKUP_DAYS)
    given = {"backup_days": str(days) if env.text("A2A_BACKUP_DAYS") else ""}
    for name, key in [("A2A_FILES_URL", "files_url"), ("A2A_BACKUP_URL", "backup_url")]:
        if url := env.text(name):
            env.file_store(name, url)  # One that is malformed would stop every command.
        given[key] = url
    if days and given["backup_url"] and not env.text("A2A_BACKUP_PASSPHRASE"):
        raise SetupError(
            "A2A_BACKUP_URL needs A2A_BACKUP_PASSPHRASE. Keep a copy of it away from this machine, "
            "since no backup opens without it."
        )
    if not given["files_url"]:
        # Were it left to the first user, a command under sudo could make it root's.
        folder.files.mkdir(mode=0o700, exist_ok=True)
    kept = folder.secrets()
    if changed := {key: value for key, value in given.items() if value != kept.get(key, "")}:
        folder.keep_secrets(**changed)


def migrate() -> None:
    from a2a.server.backups import automatic  # Models load only after Django is set up.

    if not rules.are_current():
        inspection.require_known(rules.OWNER)
        automatic.take_if_migrating()
        report("Migrating the database...")
        call_command("migrate", verbosity=0, skip_checks=True)


def _prepare() -> Link | None:
    """Check and migrate the stores, so that a bad setup fails here and not in a node's log."""
    # Models load only after Django is set up.
    from a2a.server import stored_secrets
    from access.operators import accounts

    redis.check()
    migrate()
    stored_secrets.renew(SYSTEM)
    return accounts.issue_setup_link()


def _schedule_backups(supervisor: Supervisor) -> Callable[[], None]:
    from a2a.server.backups.schedule import Schedule  # Models load only after Django is set up.

    return Schedule(supervisor).step


def _node(name: str, command: list[str]) -> Child:
    # A node imports from its working folder, so that must be a folder without code.
    options = {"env": command_lines.environment(), "cwd": settings.A2A_DATA_FOLDER.logs}
    return Child(name, command, options, is_forked=forking.CAN_FORK)


def _is_ready(host: str, port: int) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(host, port, timeout=5)) as connection,
    ):
        connection.request("GET", "/api/v1/ready")
        return connection.getresponse().status == 200
    return False


def _print_banner(folder: DataFolder, setup_link: Link | None, notes: list[str]) -> None:
    url = settings.A2A_PUBLIC_URL
    command = os.environ.get("A2A_SERVER_COMMAND", "a2a-server")
    lines = [f"A2A Comms is ready at {url}", "", f"  Data and logs   {folder.path}"]
    lines += [f"  {note}" for note in notes]
    if setup_link:
        lines.append(f"  First admin     {setup_link.url}")
    lines += [f"  Add an agent    {command} agent add NAME", "", "Press Ctrl-C to stop."]
    print("\n".join(lines), flush=True)


def _supervise(
    folder: DataFolder, supervisor: Supervisor, back_up_if_due: Callable[[], None]
) -> None:
    """Rotate the logs, watch the disk, back up and restart children, until a signal arrives."""
    warn_at = 0.0
    while True:
        time.sleep(0.25)
        log_rotation.rotate(folder.logs, settings.A2A_LOG_MEGABYTES * disk.MEGABYTE)
        free = disk.free_megabytes_if_low()
        if free is not None and time.monotonic() >= warn_at:
            warn_at = time.monotonic() + DISK_WARNING_SECONDS
            report(f"Warning: {disk.describe(free)} Once it is full, writes are refused.")
        back_up_if_due()
        supervisor.restart_stopped()
