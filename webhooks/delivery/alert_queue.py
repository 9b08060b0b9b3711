"""Alerts on their way to an operator's address: kept in order, and checked again as they leave."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from access.models import Agent, Operator
from core import locks
from core.scopes import system_scope
from webhooks.delivery import deliveries
from webhooks.models import Delivery, Event, Webhook

EVENT = "alert"
# Alerts of these kinds tell of a change of state, so the last one to arrive must be the newest.
ORDERED_KINDS = ("switch", "outage")


class Alert(TypedDict):
    kind: str
    text: str
    url: str
    at: str | None
    # It is sent only to an operator of one of these agents, and the list itself is never sent.
    agent_ids: NotRequired[list[str]]


def add(webhook: Webhook, alerts: list[Alert]) -> bool:
    """Queue one post for a locked address. Gives False if it must be offered again later.

    Earlier changes of state that still wait for a retry move into this post, ahead of the new ones.
    """
    now, earlier = timezone.now(), []
    if kinds := {each["kind"] for each in alerts}.intersection(ORDERED_KINDS):
        pending = Delivery.objects.filter(
            webhook=webhook, event=EVENT, status=Delivery.Status.PENDING
        )
        overtaken = [
            (post, moved)
            for post in sorted(locks.rows(pending), key=lambda each: each.created_at)
            if post.data and (moved := [a for a in post.data["alerts"] if a["kind"] in kinds])
        ]
        if any(post.leased_until and post.leased_until > now for post, _ in overtaken):
            return False  # the attempt that is under way could arrive after this post
        for post, moved in overtaken:
            earlier += moved
            _remove(post, moved)
    event = Event(name=EVENT, data=_data([*earlier, *alerts]), created_at=now)
    deliveries.queue(webhook, [event])
    return True


def to_send(delivery_id: UUID, data: Mapping[str, Any]) -> dict[str, Any] | None:
    """What its operator may still see of a post. If that is nothing, the post is given up."""
    with system_scope():
        operator = Operator.objects.filter(webhooks__delivery=delivery_id, is_active=True).first()
        if operator is None:
            return None  # it was given up, with the address or with its operator
        agents = Agent.objects.filter(team__membership__operator=operator)
        own = set(map(str, agents.values_list("id", flat=True)))
        allowed = []
        for alert in data["alerts"]:
            about = alert.pop("agent_ids", None)
            if not about or operator.is_admin or own.intersection(about):
                allowed.append(alert)
        if not allowed:
            post = Delivery.objects.filter(id=delivery_id)
            post.update(status=Delivery.Status.FAILED, next_attempt_at=None)
    return _data(allowed) if allowed else None


def _remove(post: Delivery, alerts: list[Alert]) -> None:
    if rest := [each for each in (post.data or {})["alerts"] if each not in alerts]:
        post.data = _data(rest)
        post.save(update_fields=["data"])
    else:
        post.status, post.next_attempt_at = Delivery.Status.FAILED, None
        post.save(update_fields=["status", "next_attempt_at"])


def _data(alerts: list[Alert]) -> dict[str, Any]:
    return {"alerts": alerts, "url": f"{settings.A2A_PUBLIC_URL}/"}
