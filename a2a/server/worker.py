"""The worker's process. It leaves out Celery's command line, whose imports take 10 MB."""

import sys

from a2a.celery import app

if __name__ == "__main__":
    worker = app.Worker(
        pool_cls="threads",
        concurrency=2,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        with_scheduler="--with-scheduler" in sys.argv,
    )
    worker.start()
    sys.exit(worker.exitcode)
