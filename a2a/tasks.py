"""What the scheduler has the worker do."""

from a2a.celery import app
from access import invitations, key_uses, limits, receipts, signins
from audit import refusals
from contracts import approvals, killswitch, pushing, transitions
from core import jobs
from core.actors import SYSTEM
from oversight import activity
from webhooks import deliveries, feed


def sweep() -> None:
    jobs.run("Closing contracts for the kill switch", lambda: killswitch.close_contracts(SYSTEM))
    jobs.run("Expiring contracts", lambda: transitions.expire_overdue(SYSTEM))
    jobs.run("Expiring approvals", lambda: approvals.expire_overdue(SYSTEM))
    jobs.run("Adding up activity", activity.roll_up)  # it reads the tallies that the next removes
    jobs.run("Counting refusals", refusals.close_tallies)
    jobs.run("Saving when keys were used", key_uses.save)


def prune() -> None:
    for module in (receipts, limits, signins, invitations, feed, pushing, deliveries):
        jobs.run(f"Pruning {module.__name__}", module.prune)


app.task(sweep)
app.task(prune)
