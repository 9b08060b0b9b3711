"""Sending alerts: each of an operator's addresses gets all new concerns in one delivery."""

from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from access.models import Operator
from audit.actions import Action
from audit.models import Entry
from core import background, locks
from core.actors import Actor
from core.actors import Kind as ActorKind
from core.scopes import system_scope
from core.times import computed_time
from oversight import concerns
from oversight.concerns import Concern, Kind
from oversight.models import Announcement, Outage
from webhooks.delivery import alert_queue
from webhooks.delivery.alert_queue import ORDERED_KINDS, Alert
from webhooks.models import Webhook

# A concern that goes away and comes back within this time is not announced again.
QUIET_PERIOD = timedelta(hours=1)
# An outage, or a use of the kill switch, is still announced for this long after it happened.
MAX_AGE = timedelta(days=1)
# An outage of Redis is over when one worker reaches it, and none has failed to for this long.
RECOVERY_TIME = timedelta(seconds=3)


def queue_new() -> None:
    """Queue an alert for each address that has new concerns. This works without Redis."""
    now = timezone.now()
    with system_scope():
        listening = Webhook.objects.filter(is_active=True, operator__is_active=True)
        ids = list(listening.values_list("id", flat=True))
        Announcement.objects.filter(last_seen_at__lt=now - MAX_AGE).delete()
        Outage.objects.filter(last_seen_at__lt=now - MAX_AGE).delete()
        outages = [(each, _outage(each)) for each in Outage.objects.order_by("last_seen_at")]
    for webhook_id in ids:
        background.run(f"Alerting {webhook_id}", partial(_send_to, webhook_id, outages))


def end_outages() -> None:
    """Mark past outages as over. Call it when both stores have just been found working."""
    with system_scope():
        cutoff = timezone.now() - RECOVERY_TIME
        Outage.objects.filter(is_over=False, last_seen_at__lt=cutoff).update(is_over=True)


def _send_to(webhook_id: UUID, outages: list[tuple[Outage, Concern]]) -> None:
    """Queue one address's alert. Its announcements commit with it, so it is queued exactly once."""
    with system_scope():
        webhook = locks.row(Webhook.objects.filter(id=webhook_id, is_active=True), skip_locked=True)
        # The operator is read after the lock is taken, so that disabling them is never missed.
        operator = Operator.objects.filter(webhooks=webhook_id, is_active=True).first()
        if webhook is None or operator is None:
            return
        actor = Actor(ActorKind.OPERATOR, operator.name, operator.id, is_admin=operator.is_admin)
        now, start = timezone.now(), webhook.alerts_since or webhook.created_at
        found = [
            *_switch_changes(actor, max(start, now - MAX_AGE)),
            *(concern for outage, concern in outages if outage.last_seen_at > start),
            *concerns.stored(actor),
        ]
        current = {f"{each.kind} {each.about}": each for each in found}
        announced = Announcement.objects.filter(
            webhook=webhook, subject__in=current, last_seen_at__gt=start
        )
        last_seen = dict(announced.values_list("subject", "last_seen_at"))
        new = [
            _alert(each)
            for subject, each in current.items()
            if subject not in last_seen
            or (each.kind not in ORDERED_KINDS and last_seen[subject] < now - QUIET_PERIOD)
        ]
        if new and not alert_queue.add(webhook, new):
            return
        Announcement.objects.bulk_create(
            [Announcement(webhook=webhook, subject=each, last_seen_at=now) for each in current],
            update_conflicts=True,
            unique_fields=["webhook", "subject"],
            update_fields=["last_seen_at"],
        )


def _alert(concern: Concern) -> Alert:
    return {
        "kind": concern.kind,
        "text": concern.text,
        "url": settings.A2A_PUBLIC_URL + concern.path,
        "at": computed_time(concern.at) if concern.at else None,
        "agent_ids": [str(each) for each in concern.agent_ids],
    }


def _switch_changes(actor: Actor, start: datetime) -> list[Concern]:
    """Read the kill switch's changes from the trail, so that a brief freeze is not missed."""
    changes = Entry.objects.filter(
        action__in=[Action.SYSTEM_FROZEN, Action.SYSTEM_RESUMED], at__gt=start
    )
    found, path = [], "/kill-switch" if actor.is_admin else "/"
    for entry in changes.order_by("at"):
        reason = entry.details.get("reason")
        state = f"on: {reason[: settings.A2A_MAX_TITLE_LENGTH]}" if reason else "off"
        text = f"At {_format_time(entry.at)}, {entry.actor_name} turned the kill switch {state}"
        found.append(Concern(Kind.SWITCH, entry.id, text, path, entry.at))
    return found


def _outage(outage: Outage) -> Concern:
    store, began = outage.get_store_display(), _format_time(outage.began_at)
    if not outage.is_over:
        text = f"{store} became unavailable at {began}. Agents' requests are refused without it."
        return Concern(Kind.OUTAGE, f"{outage.id} began", text, "/", outage.began_at)
    text = f"{store} was unavailable from {began} to {_format_time(outage.last_seen_at)}."
    return Concern(Kind.OUTAGE, f"{outage.id} ended", text, "/", outage.last_seen_at)


def _format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
