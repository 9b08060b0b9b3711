"""The Celery apps of the worker and the scheduler. Each task is safe to run twice."""

import os
from typing import Any

from celery import Celery, beat, bootsteps, signals
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "a2a.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks would load every view.


def _broker_url() -> str:
    """Return REDIS_URL as Celery needs it, which differs for a Unix socket and for TLS."""
    url: str = settings.REDIS_URL
    if url.startswith("unix:"):
        return url.replace("unix:", "redis+socket:", 1).replace("db=", "virtual_host=")
    if url.startswith("rediss:") and "ssl_cert_reqs" not in url:
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return url


_CONFIGURATION = {
    "broker_url": _broker_url(),
    "task_ignore_result": True,
    "task_default_queue": "a2a",
    "broker_connection_retry_on_startup": True,
    "broker_channel_error_retry": True,  # Redis gives a channel error once it is a replica.
    "broker_connection_max_retries": None,
    "worker_enable_remote_control": False,
    "worker_hijack_root_logger": False,
    "beat_scheduler": "celery.beat:Scheduler",  # This scheduler keeps no state in a file.
    "beat_schedule": {
        task: {"task": f"a2a.tasks.{task}", "schedule": every, "options": {"expires": every}}
        for task, every in [("sweep", settings.A2A_SWEEP_SECONDS), ("prune", 600)]
    },
}
# The scheduler only sends task names, so it loads neither Django nor the tasks.
scheduler = Celery("a2a", config_source=_CONFIGURATION, fixups=[], set_as_current=False)
app = Celery("a2a", config_source=_CONFIGURATION, include=["a2a.tasks"])


def _sweep_at_start(**_: Any) -> None:
    """Sweep at once, so that work which a crash cut short does not wait for the schedule."""
    app.send_task("a2a.tasks.sweep")


signals.worker_ready.connect(_sweep_at_start)


# Each step imports its worker late, because models load only after Django is set up.
class Deliveries(bootsteps.StartStopStep):  # type: ignore[misc]
    """Deliver webhooks in each worker, on an event loop beside its tasks.

    A Celery task for each delivery would cost as much as the send that caused it, and a slow
    receiver could hold one of the worker's threads.
    """

    def create(self, _worker: Any) -> Any:
        from webhooks.delivery.worker import DeliveryWorker

        return DeliveryWorker()


class Seals(bootsteps.StartStopStep):  # type: ignore[misc]
    """Seal the audit trail in each worker. A task would need Redis, and could wait in a queue."""

    def create(self, _worker: Any) -> Any:
        from audit.seals.worker import SealWorker

        return SealWorker()


class Alerts(bootsteps.StartStopStep):  # type: ignore[misc]
    """Send alerts from each worker. A task could not send any while Redis is down."""

    def create(self, _worker: Any) -> Any:
        from oversight.monitor import Monitor

        return Monitor()


class Cancellations(bootsteps.StartStopStep):  # type: ignore[misc]
    """End the tasks beneath a stop or a failure in each worker. The sweep would be too late."""

    def create(self, _worker: Any) -> Any:
        from contracts.jobs import cancellations

        return cancellations.worker()


class Loops(bootsteps.StartStopStep):  # type: ignore[misc]
    """Look for possible loops in each worker, every few seconds."""

    def create(self, _worker: Any) -> Any:
        from oversight.loops.watching import LoopWatcher

        return LoopWatcher()


class SearchIndex(bootsteps.StartStopStep):  # type: ignore[misc]
    """Index new messages in each worker, every second."""

    def create(self, _worker: Any) -> Any:
        from oversight.search import indexing

        return indexing.worker()


class Purges(bootsteps.StartStopStep):  # type: ignore[misc]
    """Purge in each worker, under A2A_KEEP_DAYS. A long task would hold up the sweep."""

    def create(self, _worker: Any) -> Any:
        from oversight.retention import keeping

        return keeping.worker()


class Schedule(bootsteps.StartStopStep):  # type: ignore[misc]
    """Be the scheduler too, which saves `up` a process. Celery's own `--beat` starts one."""

    def __init__(self, _worker: Any, with_scheduler: bool = False, **_: Any) -> None:
        self.enabled = with_scheduler

    def create(self, _worker: Any) -> Any:
        from core.background import Repeater

        return Repeater("Scheduling", beat.Scheduler(scheduler).tick, 0.25)


app.steps["worker"].update(
    [SearchIndex, Deliveries, Seals, Alerts, Cancellations, Loops, Purges, Schedule]
)
