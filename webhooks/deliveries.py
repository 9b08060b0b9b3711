"""What an agent does with its deliveries: look at them, send a test, and replay."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, Exists, F, Func, OuterRef, QuerySet, Value
from django.utils import timezone

from access import limits
from access.writes import lock_agent, writing_as
from audit.actions import Action
from core.actors import Actor
from core.keyset import Cursor, Run, newest_first
from core.pages import Page, Paging, starting_with
from core.refusals import Code, Refusal
from core.scopes import acting_as, system_scope
from webhooks import endpoints, feed
from webhooks.forms import SinceForm
from webhooks.models import Delivery, Event, Webhook

TEST_EVENT = "test"
MOST_REPLAYED = 10_000
REPLAYS_PER_HOUR = 10  # of those since a time
PRUNED_AT_ONCE = 5_000

_SINCE = SinceForm()


def listing(
    actor: Actor,
    reference: str,
    paging: Paging,
    *,
    webhook_id: UUID | None = None,
    status: str = "",
    id_prefix: str = "",
) -> Page[Delivery]:
    with acting_as(actor):
        rows = starting_with(_of_agent(actor, reference), "id", id_prefix)
        if webhook_id:
            rows = rows.filter(webhook_id=webhook_id)
        if status:
            rows = rows.filter(status=status)
        newest = rows.order_by("-created_at", "-event_seq")
        return Page(list(newest[paging.span]), rows.count(), paging.page, paging.per_page)


def of_webhook(
    actor: Actor, reference: str, webhook_id: UUID, before: Cursor | None, most: int
) -> tuple[Webhook, Run[Delivery]]:
    with acting_as(actor):
        webhook = endpoints.find(actor, reference, webhook_id)
        rows = Delivery.objects.filter(webhook=webhook).prefetch_related("attempts")
        return webhook, newest_first(rows, "created_at", before, most)


def get(actor: Actor, reference: str, delivery_id: UUID) -> Delivery:
    with acting_as(actor):
        found = _of_agent(actor, reference).filter(id=delivery_id).first()
    if found is None:
        raise Refusal(Code.NOT_FOUND, "This agent has no such delivery.")
    return found


def test(actor: Actor, reference: str, webhook_id: UUID) -> Delivery:
    with writing_as(actor):
        delivery = queue_test(actor, endpoints.lock(actor, reference, webhook_id))
        return get(actor, reference, delivery.id)


def queue_test(actor: Actor, webhook: Webhook) -> Delivery:
    data = {"message": "This is a test delivery from A2A Comms."}
    event = Event(name=TEST_EVENT, data=data, created_at=timezone.now())
    endpoints.record(actor, Action.WEBHOOK_TESTED, webhook)
    return queue(_asked_for(webhook), [event])[0]


def replay(actor: Actor, reference: str, delivery_id: UUID) -> Delivery:
    """A new delivery, with a new id: a receiver would drop the old id as a duplicate."""
    with writing_as(actor):
        old = get(actor, reference, delivery_id)
        webhook = _asked_for(endpoints.lock(actor, reference, old.webhook_id))
        event = Event(
            name=old.event,
            seq=old.event_seq or 0,
            contract_id=old.contract_id,
            data=old.data,
            created_at=old.occurred_at,
        )
        (delivery,) = queue(webhook, [event])
        endpoints.record(actor, Action.WEBHOOK_REPLAYED, webhook, delivery_id=str(old.id))
        return get(actor, reference, delivery.id)


def replay_since(actor: Actor, reference: str, webhook_id: UUID, fields: Mapping[str, Any]) -> int:
    """Queue each event of the feed since a time, unless it is still on its way. Gives how many."""
    with writing_as(actor):
        agent_id = endpoints.owner(actor, reference).id
        lock_agent(agent_id)
        webhook = _asked_for(endpoints.lock(actor, reference, webhook_id))
        limits.use_hourly_unit(agent_id, "replays_per_hour", REPLAYS_PER_HOUR)
        values = _SINCE.read(fields)
        since = values["since"]
        subscribed = Func(
            Value(webhook.events), F("name"), function="a2a.subscribes", output_field=BooleanField()
        )
        left_out = [Delivery.Status.PENDING]
        if values.get("missed_only"):
            left_out.append(Delivery.Status.DELIVERED)
        covered = Delivery.objects.filter(
            webhook=webhook, status__in=left_out, event_seq=OuterRef("seq")
        )
        wanted = Event.objects.filter(
            subscribed, ~Exists(covered), agent_id=agent_id, created_at__gte=since
        ).order_by("seq")
        events = list(wanted[: MOST_REPLAYED + 1])
        if len(events) > MOST_REPLAYED:
            raise Refusal(
                Code.VALIDATION_ERROR,
                f"since covers more than the limit of {MOST_REPLAYED} events. "
                "Give a later time, or read the feed.",
            )
        queue(webhook, events)
        endpoints.record(
            actor, Action.WEBHOOK_REPLAYED, webhook, since=since.isoformat(), count=len(events)
        )
    return len(events)


def prune() -> None:
    while True:
        with system_scope():
            old = Delivery.objects.filter(created_at__lt=feed.kept_since())
            ids = list(old.values_list("id", flat=True)[:PRUNED_AT_ONCE])
            Delivery.objects.filter(id__in=ids).only("id").delete()
        if len(ids) < PRUNED_AT_ONCE:
            return


def _of_agent(actor: Actor, reference: str) -> QuerySet[Delivery]:
    agent = endpoints.owner(actor, reference)
    rows = Delivery.objects.filter(agent=agent, webhook__agent=agent)
    return rows.select_related("webhook").prefetch_related("attempts")


def _asked_for(webhook: Webhook) -> Webhook:
    """Its owner wants something sent, so the receiver is worth trying again now."""
    if not webhook.is_active:
        message = f"This webhook is switched off: {webhook.disabled_reason} Set it again first."
        raise Refusal(Code.INVALID_STATE, message)
    webhook.paused_until = None
    webhook.save(update_fields=["paused_until"])
    return webhook


def queue(webhook: Webhook, events: list[Event]) -> list[Delivery]:
    now = timezone.now()
    deliveries = [
        Delivery(
            webhook=webhook,
            agent_id=webhook.agent_id,
            event=event.name,
            event_seq=event.seq or None,
            contract_id=event.contract_id,
            data=event.data,
            occurred_at=event.created_at,
            despite_freeze=webhook.operator_id is not None,  # the switch silences no alert
            next_attempt_at=now,
            created_at=now,
        )
        for event in events
    ]
    if webhook.agent_id:
        feed.wake([webhook.agent_id])
    return Delivery.objects.bulk_create(deliveries, batch_size=1000)
