"""Telling each operator's addresses of whatever is new, in one delivery for all of it."""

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

# What goes away and comes back within this time is not told again.
QUIET = timedelta(hours=1)
# For this long, a turn of the kill switch or an outage is news to an address that was not told.
NEWS = timedelta(days=1)
# An outage of Redis is over when one worker reaches it, and none has failed to for this long.
OUTAGE_OVER = timedelta(seconds=3)


def send_news() -> None:
    """This needs PostgreSQL only."""
    now = timezone.now()
    with system_scope():
        listening = Webhook.objects.filter(is_active=True, operator__is_active=True)
        ids = list(listening.values_list("id", flat=True))
        Announcement.objects.filter(last_seen_at__lt=now - NEWS).delete()
        Outage.objects.filter(last_seen_at__lt=now - NEWS).delete()
        outages = [(each, _outage(each)) for each in Outage.objects.order_by("last_seen_at")]
    for webhook_id in ids:
        background.run(f"Alerting {webhook_id}", partial(_send_to, webhook_id, outages))


def end_outages() -> None:
    """Call when both stores have just been found working."""
    with system_scope():
        unseen = Outage.objects.filter(is_over=False, last_seen_at__lt=timezone.now() - OUTAGE_OVER)
        unseen.update(is_over=True)


def _send_to(webhook_id: UUID, outages: list[tuple[Outage, Concern]]) -> None:
    """What was announced commits with its delivery, so a crash neither loses nor repeats it."""
    with system_scope():
        webhook = locks.row(Webhook.objects.filter(id=webhook_id, is_active=True), skip_locked=True)
        # The operator is read after the lock is taken, so that disabling them is never missed.
        operator = Operator.objects.filter(webhooks=webhook_id, is_active=True).first()
        if webhook is None or operator is None:
            return
        actor = Actor(ActorKind.OPERATOR, operator.name, operator.id, is_admin=operator.is_admin)
        now, start = timezone.now(), webhook.alerts_since or webhook.created_at
        found = [
            *_switch(actor, max(start, now - NEWS)),
            *(concern for outage, concern in outages if outage.last_seen_at > start),
            *concerns.stored(actor),
        ]
        standing = {f"{each.kind} {each.about}": each for each in found}
        announced = Announcement.objects.filter(
            webhook=webhook, subject__in=standing, last_seen_at__gt=start
        )
        told = dict(announced.values_list("subject", "last_seen_at"))
        news = [
            _alert(each)
            for subject, each in standing.items()
            if subject not in told
            or (each.kind not in ORDERED_KINDS and told[subject] < now - QUIET)
        ]
        if news and not alert_queue.add(webhook, news):
            return
        Announcement.objects.bulk_create(
            [Announcement(webhook=webhook, subject=each, last_seen_at=now) for each in standing],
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
        "agent_ids": [str(each) for each in (concern.agent_id, *concern.party_ids) if each],
    }


def _switch(actor: Actor, start: datetime) -> list[Concern]:
    """From the trail, so that a switch that went on and off between two looks is told of too."""
    turns = Entry.objects.filter(
        action__in=[Action.SYSTEM_FROZEN, Action.SYSTEM_RESUMED], at__gt=start
    )
    found, path = [], "/kill-switch" if actor.is_admin else "/"
    for entry in turns.order_by("at"):
        reason = entry.details.get("reason")
        state = f"on: {reason[: settings.A2A_MAX_TITLE_LENGTH]}" if reason else "off"
        text = f"At {_spelled(entry.at)}, {entry.actor_name} turned the kill switch {state}"
        found.append(Concern(Kind.SWITCH, entry.id, text, path, entry.at))
    return found


def _outage(outage: Outage) -> Concern:
    store, began = outage.get_store_display(), _spelled(outage.began_at)
    if not outage.is_over:
        text = f"{store} became unavailable at {began}. Agents' requests are refused without it."
        return Concern(Kind.OUTAGE, f"{outage.id} began", text, "/", outage.began_at)
    text = f"{store} was unavailable from {began} to {_spelled(outage.last_seen_at)}."
    return Concern(Kind.OUTAGE, f"{outage.id} ended", text, "/", outage.last_seen_at)


def _spelled(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
