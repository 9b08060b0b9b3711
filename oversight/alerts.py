"""Telling each operator's addresses of whatever is new, in one delivery for all of it."""

from datetime import timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from audit.actions import Action
from audit.models import Entry
from core import jobs
from core.actors import Actor
from core.actors import Kind as ActorKind
from core.scopes import system_scope
from oversight import concerns
from oversight.concerns import Concern, Kind
from oversight.models import Announcement
from webhooks import deliveries
from webhooks.models import Event, Webhook

EVENT = "alert"
# What goes away and comes back within this time is not told again.
QUIET = timedelta(hours=1)
SWITCH_NEWS = timedelta(days=1)


def send_news() -> None:
    with system_scope():
        listening = Webhook.objects.filter(is_active=True, operator__is_active=True)
        ids = list(listening.values_list("id", flat=True))
        Announcement.objects.filter(last_seen_at__lt=timezone.now() - SWITCH_NEWS).delete()
    for webhook_id in ids:
        jobs.run(f"Alerting {webhook_id}", partial(_send_to, webhook_id))


def _send_to(webhook_id: UUID) -> None:
    """What was announced commits with its delivery, so a crash neither loses nor repeats it."""
    with system_scope():
        rows = Webhook.objects.select_for_update(of=["self"], skip_locked=True)
        webhook = rows.select_related("operator").filter(id=webhook_id, is_active=True).first()
        if webhook is None or webhook.operator is None:
            return
        operator, now = webhook.operator, timezone.now()
        actor = Actor(ActorKind.OPERATOR, operator.name, operator.id, is_admin=operator.is_admin)
        standing = {
            f"{each.kind} {each.about}": each
            for each in [*_switch(webhook, actor), *concerns.current(actor)]
        }
        told = dict(
            Announcement.objects.filter(webhook=webhook, subject__in=standing).values_list(
                "subject", "last_seen_at"
            )
        )
        news = [
            each
            for subject, each in standing.items()
            if subject not in told or (each.kind is not Kind.SWITCH and told[subject] < now - QUIET)
        ]
        Announcement.objects.bulk_create(
            [Announcement(webhook=webhook, subject=each, last_seen_at=now) for each in standing],
            update_conflicts=True,
            unique_fields=["webhook", "subject"],
            update_fields=["last_seen_at"],
        )
        if news:
            origin = settings.A2A_PUBLIC_URL
            alerts = [{"kind": n.kind, "text": n.text, "url": origin + n.path} for n in news]
            data = {"alerts": alerts, "url": f"{origin}/"}
            deliveries.queue(webhook, [Event(name=EVENT, data=data, created_at=now)])


def _switch(webhook: Webhook, actor: Actor) -> list[Concern]:
    """From the trail, so that a switch that went on and off between two looks is told of too."""
    turns = Entry.objects.filter(
        action__in=[Action.SYSTEM_FROZEN, Action.SYSTEM_RESUMED],
        at__gt=max(webhook.created_at, timezone.now() - SWITCH_NEWS),
    )
    found = []
    for entry in turns.order_by("at"):
        reason = entry.details.get("reason")
        state = f"on: {reason[: settings.A2A_MAX_TITLE_LENGTH]}" if reason else "off"
        text = f"{entry.actor_name} turned the kill switch {state}"
        found.append(
            Concern(Kind.SWITCH, entry.id, text, "/kill-switch" if actor.is_admin else "/")
        )
    return found
