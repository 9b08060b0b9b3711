"""Sending events to a webhook again.

A delivery that has not arrived is made due under its own id, so a receiver that drops duplicates
never takes it twice. Only an event that was delivered, or never queued, gets a new delivery.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, Exists, F, Func, Min, OuterRef, Q, QuerySet, Value
from django.utils import timezone

from access import rate_limits
from access.write_gate import writing_as
from audit.actions import Action
from core import locks
from core.actors import Actor
from core.refusals import Code, RateLimited, Refusal
from core.scopes import acting_as
from webhooks import feed, subscriptions
from webhooks.delivery import deliveries
from webhooks.feed import EventName
from webhooks.models import Delivery, Event, Webhook
from webhooks.serializers import SinceInput

Status = Delivery.Status

NEW_DELIVERIES_PER_DAY = 10_000  # Replays may add this many for one agent.
REPLAYS_PER_HOUR = 10  # This limits only the replays of all events since a time.
DAY = timedelta(days=1)

_SINCE = SinceInput()


def one(actor: Actor, reference: str, delivery_id: UUID) -> Delivery:
    """Send one delivery's event again, and return the delivery that is now on its way."""
    with writing_as(actor):
        webhook_id = deliveries.get(actor, reference, delivery_id).webhook_id
        webhook = _lock(actor, reference, webhook_id)
        # It is read again under the lock, as an attempt may have ended during the wait.
        old = deliveries.get(actor, reference, delivery_id)
        same = Q(event_seq=old.event_seq) if old.event_seq else Q(id=old.id)
        if again := _undelivered(webhook).filter(same).first():
            _make_due(webhook, Delivery.objects.filter(id=again.id))
        else:
            event = Event(
                name=old.event,
                seq=old.event_seq or 0,
                contract_id=old.contract_id,
                data=old.data,
                created_at=old.occurred_at,
            )
            _check_allowance(webhook, 1)
            (again,) = deliveries.queue(webhook, [event])
        subscriptions.record(actor, Action.WEBHOOK_REPLAYED, webhook, delivery_id=str(old.id))
        return deliveries.get(actor, reference, again.id)


def since(actor: Actor, reference: str, webhook_id: UUID, fields: Mapping[str, Any]) -> int:
    """Send the events since a time, or since the first missed one, and return their number."""
    with writing_as(actor):
        webhook = _lock(actor, reference, webhook_id)
        agent_id = subscriptions.owner(actor, reference).id
        rate_limits.use_hourly_unit(agent_id, "replays_per_hour", REPLAYS_PER_HOUR)
        values = _SINCE.read(fields)
        missed_only = values.get("missed_only")
        if missed_only is None:
            missed_only = not values.get("since")
        start = values.get("since") or first_miss(actor, webhook) or timezone.now()

        wanted = _events(webhook, start, missed_only=missed_only)
        reused = _undelivered(webhook).filter(event_seq=OuterRef("seq")).values("id")[:1]
        rest = wanted.filter(~Exists(reused)).values_list(
            "name", "seq", "contract_id", "created_at"
        )
        new = [
            Event(name=name, seq=seq, contract_id=contract_id, created_at=at)
            for name, seq, contract_id, at in rest.order_by("seq")[: NEW_DELIVERIES_PER_DAY + 1]
        ]
        _check_allowance(webhook, len(new))
        ids = wanted.annotate(delivery_id=reused).values("delivery_id")
        count = _make_due(webhook, Delivery.objects.filter(id__in=ids))
        count += len(deliveries.queue(webhook, new))
        subscriptions.record(
            actor, Action.WEBHOOK_REPLAYED, webhook, since=start.isoformat(), count=count
        )
    return count


def first_miss(actor: Actor, webhook: Webhook) -> datetime | None:
    """Return the time of the oldest event that the webhook has not received, if any."""
    never_got = _subscribes(webhook, "event") & ~_has(webhook, Status.DELIVERED, "event_seq")
    missed = _undelivered(webhook).filter(
        Q(status=Status.PENDING) | never_got, event_seq__isnull=False
    )
    with acting_as(actor):
        first: datetime | None = missed.aggregate(first=Min("occurred_at"))["first"]
    return first


def _lock(actor: Actor, reference: str, webhook_id: UUID) -> Webhook:
    locks.agents(subscriptions.owner(actor, reference).id)  # The limits are kept for each agent.
    return deliveries.end_pause(subscriptions.lock(actor, reference, webhook_id))


def _events(webhook: Webhook, start: datetime, *, missed_only: bool) -> QuerySet[Event]:
    own_notice = Q(name=EventName.WEBHOOK_DISABLED, data__webhook_id=str(webhook.id))
    wanted = _subscribes(webhook, "name") & ~own_notice
    if missed_only:
        wanted &= ~_has(webhook, Status.DELIVERED, "seq")
    return Event.objects.filter(
        wanted | _has(webhook, Status.PENDING, "seq"), agent=webhook.agent, created_at__gte=start
    )


def _subscribes(webhook: Webhook, name_field: str) -> Q:
    arguments = Value(webhook.events), F(name_field)
    return Q(Func(*arguments, function="a2a.subscribes", output_field=BooleanField()))


def _has(webhook: Webhook, status: Status, seq_field: str) -> Q:
    rows = Delivery.objects.filter(webhook=webhook, status=status, event_seq=OuterRef(seq_field))
    return Q(Exists(rows))


def _undelivered(webhook: Webhook) -> QuerySet[Delivery]:
    """Select the deliveries that have not arrived, with the pending before the failed."""
    rows = Delivery.objects.filter(webhook=webhook).exclude(status=Status.DELIVERED)
    return rows.order_by("-status", "-created_at")


def _make_due(webhook: Webhook, rows: QuerySet[Delivery]) -> int:
    """Make deliveries due now. One that is being attempted goes out again only if that fails."""
    if webhook.agent_id:
        feed.wake([webhook.agent_id])
    return rows.update(
        status=Status.PENDING,
        next_attempt_at=timezone.now(),
        attempts_before_replay=F("attempts_made"),
    )


def _check_allowance(webhook: Webhook, wanted: int) -> None:
    """Refuse to pass the daily limit. A delivery made after its event was added by a replay."""
    if wanted > NEW_DELIVERIES_PER_DAY:
        raise Refusal(
            Code.VALIDATION_ERROR,
            f"since covers more than the limit of {NEW_DELIVERIES_PER_DAY} events that need a new "
            "delivery. Give a later time, replay only what was missed, or read the feed.",
        )
    day_ago = timezone.now() - DAY
    added = Delivery.objects.filter(
        Q(created_at__gt=F("occurred_at")), agent=webhook.agent, created_at__gt=day_ago
    )
    newest = added.order_by("-created_at").values_list("created_at", flat=True)
    if wanted and (blocking := newest[NEW_DELIVERIES_PER_DAY - wanted :].first()):
        wait = (blocking - day_ago).total_seconds()
        raise RateLimited("new deliveries by replay a day", NEW_DELIVERIES_PER_DAY, wait)
