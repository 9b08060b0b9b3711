"""What the scheduler has the worker do."""

from celery import signals

from a2a.celery import app
from access import invitations, key_uses, limits, receipts, signins
from audit import trail
from contracts import approvals, killswitch, pushing, transitions
from core import db
from core.actors import SYSTEM
from oversight import activity, alerts
from webhooks import deliveries, feed

signals.task_prerun.connect(db.drop_dead_connection)


def sweep() -> None:
    killswitch.close_contracts(SYSTEM)
    transitions.expire_overdue(SYSTEM)
    approvals.expire_overdue(SYSTEM)
    trail.close_tallies()
    activity.roll_up()
    key_uses.save()


def prune() -> None:
    receipts.prune()
    limits.prune()
    signins.prune()
    invitations.prune()
    feed.prune()
    deliveries.prune()
    pushing.prune()


def alert() -> None:
    alerts.send_news()


app.task(sweep)
app.task(alert)
app.task(prune)
