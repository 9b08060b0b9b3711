"""Where an operator's alerts go. Each address is a webhook, and is delivered to like any other."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

import httpx
from django.conf import settings
from django.db.models import QuerySet

from access.write_gate import writing_as
from audit.actions import Action
from core import locks
from core.actors import Actor
from core.refusals import Code, Refusal, or_not_found
from core.scopes import acting_as
from webhooks import serializers, subscriptions
from webhooks.delivery import deliveries
from webhooks.models import Webhook

Service = Webhook.Service

_ADDRESS = serializers.AlertAddressInput()
_KNOWN_HOSTS = {
    "discord.com": Service.DISCORD,
    "ptb.discord.com": Service.DISCORD,
    "canary.discord.com": Service.DISCORD,
    "discordapp.com": Service.DISCORD,
    "hooks.slack.com": Service.SLACK,
    "hooks.slack-gov.com": Service.SLACK,
}


def of_operator(actor: Actor) -> QuerySet[Webhook]:
    return Webhook.objects.filter(operator_id=actor.own_id)


def add(actor: Actor, fields: Mapping[str, Any]) -> tuple[Webhook, str]:
    """Add an address. Return it with its signing secret, which only a plain webhook needs."""
    values = _ADDRESS.read(fields)
    url, secret = httpx.URL(values["url"]), subscriptions.new_secret()
    with writing_as(actor):
        existing = list(of_operator(actor))
        if any(address_of(each) == values["url"] for each in existing):
            message = "Alerts already go to this address. Remove it first to set it up anew."
            raise Refusal(Code.DUPLICATE, message)
        if len(existing) >= settings.A2A_MAX_WEBHOOKS:
            message = f"You can have {settings.A2A_MAX_WEBHOOKS} addresses. Remove one first."
            raise Refusal(Code.VALIDATION_ERROR, message)
        webhook = Webhook(
            operator_id=actor.own_id,
            service=values.get("service") or _KNOWN_HOSTS.get(url.host, Service.PLAIN),
            url=f"{url.scheme}://{url.netloc.decode()}/…",
            events=[],
        )
        webhook.encrypted_url = subscriptions.encrypt(webhook, values["url"])
        webhook.encrypted_secret = subscriptions.encrypt(webhook, secret)
        webhook.save()
        subscriptions.record(actor, Action.WEBHOOK_SET, webhook, service=webhook.service)
    return webhook, secret


def test(actor: Actor, webhook_id: UUID) -> None:
    with writing_as(actor):
        deliveries.queue_test(actor, find(actor, webhook_id))


def remove(actor: Actor, webhook_id: UUID) -> None:
    with writing_as(actor):
        subscriptions.discard(actor, find(actor, webhook_id))


def address_of(webhook: Webhook) -> str:
    return subscriptions.decrypt(webhook.id, webhook.encrypted_url or "")


def find(actor: Actor, webhook_id: UUID) -> Webhook:
    """Return one of the operator's addresses. Inside a write, it stays locked."""
    with acting_as(actor):
        found = locks.row(of_operator(actor).filter(id=webhook_id))
    return or_not_found(found, "You have no such address for alerts.")
