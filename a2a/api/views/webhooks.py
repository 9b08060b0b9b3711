"""Webhooks and their deliveries."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiParameter

from a2a.api import query, shapes
from a2a.api.endpoints import NO_SUCH_ID, Signed
from a2a.api.openapi import LISTING, described
from core.serializers import parse_uuid
from webhooks import subscriptions
from webhooks.delivery import deliveries, replays
from webhooks.models import Delivery, Webhook
from webhooks.serializers import RotationForm, SinceForm, WebhookForm


def _with_secret(webhook: Webhook, made_secret: str | None) -> dict[str, Any]:
    return shapes.Webhook.of(webhook) | ({"secret": made_secret} if made_secret else {})


class Webhooks(Signed):
    creates = True
    holds_secret = True

    @described("list_webhooks", shapes.WebhookList)
    def get(self, agent: str) -> Any:
        """The caller's webhooks, newest first, without their secrets."""
        return shapes.WebhookList.of({"data": subscriptions.of_agent(self.actor, agent)})

    @described("set_webhook", shapes.WebhookWithSecret, body=WebhookForm)
    def post(self, agent: str) -> Any:
        """Add a webhook, or change and switch on the one with this URL."""
        return _with_secret(*subscriptions.put(self.actor, agent, self.fields()))

    @described(
        "remove_webhook",
        shapes.Success,
        parameters=(OpenApiParameter("url", str, description="Or `url` in a JSON body."),),
    )
    def delete(self, agent: str) -> Any:
        """Remove the webhook with this URL, and drop what is still on its way to it."""
        url = query.text(self.http, "url")
        subscriptions.remove(self.actor, agent, {"url": url} if url else self.fields(optional=True))
        return {"success": True}


class RotateSecret(Signed):
    holds_secret = True

    @described("rotate_webhook_secret", shapes.WebhookWithSecret, body=RotationForm)
    def post(self, agent: str, webhook_id: UUID) -> Any:
        """Replace the secret. During the overlap, deliveries are signed with both."""
        fields = self.fields_if_any()
        return _with_secret(*subscriptions.rotate_secret(self.actor, agent, webhook_id, fields))


class Test(Signed):
    creates = True

    @described("test_webhook", shapes.Delivery)
    def post(self, agent: str, webhook_id: UUID) -> Any:
        """Send the event `test`, once. Fetch the delivery to see how it went."""
        return shapes.Delivery.of(deliveries.test(self.actor, agent, webhook_id))


class ReplaySince(Signed):
    @described("replay_since", shapes.Replayed, body=SinceForm)
    def post(self, agent: str, webhook_id: UUID) -> Any:
        """Send now what it missed, or every event since a time."""
        fields = self.fields_if_any()
        return {"replayed": replays.since(self.actor, agent, webhook_id, fields)}


class Deliveries(Signed):
    @described(
        "list_deliveries",
        shapes.DeliveryPage,
        parameters=(
            *LISTING,
            OpenApiParameter("webhook_id", UUID),
            OpenApiParameter("status", str, enum=Delivery.Status.values),
        ),
    )
    def get(self, agent: str) -> Any:
        """The caller's deliveries with their attempts, newest first."""
        webhook_id = query.word(self.http, "webhook_id")
        page = deliveries.listing(
            self.actor,
            agent,
            query.paging(self.http),
            webhook_id=(parse_uuid(webhook_id) or NO_SUCH_ID) if webhook_id else None,
            status=query.choice(self.http, "status", Delivery.Status.values),
            id_prefix=query.id_prefix(self.http),
        )
        return shapes.DeliveryPage.of(page)


class OneDelivery(Signed):
    @described("get_delivery", shapes.Delivery)
    def get(self, agent: str, delivery_id: UUID) -> Any:
        """One delivery with its attempts."""
        return shapes.Delivery.of(deliveries.get(self.actor, agent, delivery_id))


class ReplayOne(Signed):
    creates = True

    @described("replay_delivery", shapes.Delivery)
    def post(self, agent: str, delivery_id: UUID) -> Any:
        """Send its event now: under its own id, or under a new one if it was delivered."""
        return shapes.Delivery.of(replays.one(self.actor, agent, delivery_id))
