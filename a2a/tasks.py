"""The periodic work, which the scheduler queues and a worker runs."""

from a2a.celery import app
from access import idempotency, rate_limits
from access.credentials import last_use
from access.operators import invitations, sign_ins
from audit import refusals
from contracts import approvals, kill_switch, transitions
from contracts.files import removal
from contracts.tasks import deadlines, push_configs
from core import background
from core.actors import SYSTEM
from oversight import activity
from webhooks import feed
from webhooks.delivery import deliveries


def sweep() -> None:
    background.run(
        "Closing contracts for the kill switch", lambda: kill_switch.close_contracts(SYSTEM)
    )
    background.run("Expiring contracts", lambda: transitions.expire_overdue(SYSTEM))
    background.run("Expiring tasks and leases", lambda: deadlines.apply_due(SYSTEM))
    background.run("Expiring approvals", lambda: approvals.expire_overdue(SYSTEM))
    background.run("Removing files", removal.sweep)
    # Activity is added up first, because it reads the tallies that the next step deletes.
    background.run("Adding up activity", activity.roll_up)
    background.run("Counting refusals", refusals.close_tallies)
    background.run("Saving when keys were used", last_use.save)


def prune() -> None:
    of_agents = idempotency, rate_limits, feed, push_configs, deliveries, removal
    for module in (*of_agents, sign_ins, invitations):
        background.run(f"Pruning {module.__name__}", module.prune)


app.task(sweep)
app.task(prune)
