"""Webhooks and their deliveries."""

from typing import Any
from uuid import UUID

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from webhooks import subscriptions
from webhooks.delivery import deliveries, replays
from webhooks.models import Delivery, Webhook
from webhooks.serializers import RotationInput, SinceInput, WebhookInput


class RemovalQuery(query.Query):
    url = query.Text(required=False, help_text="Or `url` in a JSON body.")


class DeliveryQuery(query.Listing):
    webhook_id = query.Id(required=False)
    status = query.Choice(Delivery.Status.values)


def _with_secret(webhook: Webhook, made_secret: str | None) -> dict[str, Any]:
    return outputs.Webhook.of(webhook) | ({"secret": made_secret} if made_secret else {})


class Webhooks(Signed):
    writing = Operation(Effect.WRITE, holds_secret=True)

    @described("list_webhooks", outputs.list_of(outputs.Webhook, "WebhookList"))
    def get(self, agent: str) -> Reply:
        """The caller's webhooks, newest first, without their secrets."""
        return self.answer({"data": subscriptions.of_agent(self.actor, agent)})

    @described("set_webhook", outputs.WebhookWithSecret, body=WebhookInput, status=201)
    def post(self, agent: str) -> Reply:
        """Add a webhook, or change and switch on the one with this URL."""
        return self.reply(_with_secret(*subscriptions.put(self.actor, agent, self.fields())))

    @described("remove_webhook", outputs.Success, query=RemovalQuery)
    def delete(self, agent: str) -> Reply:
        """Remove the webhook with this URL, and drop what is still on its way to it."""
        subscriptions.remove(self.actor, agent, self.query or self.fields(optional=True))
        return self.reply({"success": True})


class RotateSecret(Signed):
    writing = Operation(Effect.WRITE, holds_secret=True)

    @described("rotate_webhook_secret", outputs.WebhookWithSecret, body=RotationInput)
    def post(self, agent: str, webhook_id: UUID) -> Reply:
        """Replace the secret. During the overlap, deliveries are signed with both."""
        rotated = subscriptions.rotate_secret(self.actor, agent, webhook_id, self.fields_if_any())
        return self.reply(_with_secret(*rotated))


class Test(Signed):
    @described("test_webhook", outputs.Delivery, status=201)
    def post(self, agent: str, webhook_id: UUID) -> Reply:
        """Send the event `test`, once. Fetch the delivery to see how it went."""
        return self.answer(deliveries.test(self.actor, agent, webhook_id))


class ReplaySince(Signed):
    @described("replay_since", outputs.Replayed, body=SinceInput)
    def post(self, agent: str, webhook_id: UUID) -> Reply:
        """Send now what it missed, or every event since a time."""
        fields = self.fields_if_any()
        return self.reply({"replayed": replays.since(self.actor, agent, webhook_id, fields)})


class Deliveries(Signed):
    @described("list_deliveries", outputs.page_of(outputs.Delivery), query=DeliveryQuery)
    def get(self, agent: str) -> Reply:
        """The caller's deliveries with their attempts, newest first."""
        return self.answer(deliveries.listing(self.actor, agent, **self.query))


class OneDelivery(Signed):
    @described("get_delivery", outputs.Delivery)
    def get(self, agent: str, delivery_id: UUID) -> Reply:
        """One delivery with its attempts."""
        return self.answer(deliveries.get(self.actor, agent, delivery_id))


class ReplayOne(Signed):
    @described("replay_delivery", outputs.Delivery, status=201)
    def post(self, agent: str, delivery_id: UUID) -> Reply:
        """Send its event now: under its own id, or under a new one if it was delivered."""
        return self.answer(replays.one(self.actor, agent, delivery_id))
