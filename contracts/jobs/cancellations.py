"""Finishing cancellations: ending every task beneath a stop, a failure or an abandoned run."""

from contracts.models import Cancellation, Job
from contracts.tasks import deadlines
from contracts.transitions import BATCH
from core import background, locks
from core.actors import SYSTEM
from core.scopes import system_scope

POLL_SECONDS = 0.5


def finish() -> None:
    """Finish all cancellations. Any number of workers can do this, and a crash loses none."""
    while True:
        with system_scope():
            pending = dict(deadlines.unfinished_cancellations()[:BATCH])
            if not pending:
                return
            # A task that was joining one of these jobs has committed once we have the lock, and
            # any later one sees the cancellation.
            locks.rows(Job.objects.filter(id__in=pending.values()).only("id"))
        deadlines.cancel_beneath(SYSTEM, pending)
        with system_scope():
            done = Cancellation.objects.filter(id__in=pending)
            locks.rows(done)  # This takes them in order, so that two workers cannot deadlock.
            done.update(is_finished=True)


def worker() -> background.Repeater:
    return background.Repeater("Cancelling delegated tasks", finish, POLL_SECONDS)
