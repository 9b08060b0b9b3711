"""The command lines of the web server, the worker and the scheduler, wherever they run."""

import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

from django.conf import settings

MAX_GRACE_SECONDS = 1_800  # This is the most that granian accepts.

_JSON_LOGS = f"--log-config={Path(__file__).with_name('granian_logs.json')}"
_MODULE = [sys.executable, "-P", "-m"]
WORKER = [*_MODULE, "a2a.server.worker"]
WORKER_WITH_SCHEDULER = [*WORKER, "--with-scheduler"]
SCHEDULER = [*_MODULE, "celery", "--quiet", "--app=a2a.server.scheduler:app", "beat"]


def web(host: str, port: int) -> list[str]:
    # When told to stop, granian waits long enough for every running request to get its reply.
    grace = min(settings.A2A_ANSWER_SECONDS + 5, MAX_GRACE_SECONDS)
    return [
        *(*_MODULE, "a2a.server.web"),
        "--interface=asgi",
        "--no-ws",
        "--http=1",  # With HTTP/2, a client could leave an answer unread on a healthy connection.
        "--http1-buffer-size=65536",  # This caps a request's head and a buffered unread answer.
        f"--host={host}",
        f"--port={port}",
        f"--workers={settings.A2A_WEB_WORKERS}",
        "--backpressure=16384",  # A process takes this many connections. Most only wait.
        "--http1-header-read-timeout=15000",  # This also closes idle connections.
        "--respawn-failed-workers",
        f"--workers-kill-timeout={grace}",
        *([_JSON_LOGS] if settings.A2A_LOG_FORMAT == "json" else []),
        "a2a.asgi:application",
    ]


def environment() -> dict[str, str]:
    variables = {**os.environ, "PYTHONUNBUFFERED": "1", "C_FORCE_ROOT": "1"}
    # Celery is to set no title for its process, and granian's must not overwrite the environment.
    variables |= {"NOSETPS": "1", "SPT_NOENV": "1"}
    # No node migrates, so none needs the owner role's password.
    variables.pop("A2A_MIGRATION_DATABASE_URL", None)
    variables.pop("A2A_BACKUP_PASSPHRASE", None)  # No node takes a backup either.
    return variables


def allow_many_connections() -> None:
    """Raise the limit on open files, which may be 256. Each waiter and delivery holds a socket."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65_536, 10_240, hard):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(wanted, soft), hard))
            return
