"""The endpoints for the feed, for webhooks and for their deliveries."""

from collections.abc import Iterable
from datetime import datetime

from a2a_comms.sdk.feed import After, events_call
from a2a_comms.sdk.models import Delivery, EventPage, Page, Webhook
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, endpoint, segment, without_none

_WEBHOOKS = "/agents/me/webhook"


class EventEndpoints:
    @endpoint
    def events_page(
        self, after: After = None, *, wait: float = 0, limit: int | None = None
    ) -> Call[EventPage]:
        """The next events. If there are none yet, wait up to `wait` seconds for one."""
        return events_call(after, wait, limit)

    @endpoint
    def webhooks(self) -> Call[list[Webhook]]:
        return calls.get_list(_WEBHOOKS, Webhook)

    @endpoint
    def set_webhook(
        self,
        url: str,
        *,
        secret: str | None = None,
        events: Iterable[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Webhook]:
        """Add an endpoint, or update one and switch it on.

        A new one without a `secret` gets one from the platform, shown only in this result.
        """
        names = calls.lowercase_names(events)
        return calls.post(
            _WEBHOOKS, Webhook, idempotency_key, url=url.strip(), secret=secret, events=names
        )

    @endpoint
    def remove_webhook(self, url: str, *, idempotency_key: str | None = None) -> Call[None]:
        body = {"url": url.strip()}
        return Call("DELETE", _WEBHOOKS, lambda _: None, body=body, idempotency_key=idempotency_key)

    @endpoint
    def test_webhook(self, id: str, *, idempotency_key: str | None = None) -> Call[Delivery]:
        """Queue a `test` event. `delivery` tells how it went."""
        return calls.action(f"{_webhook_path(id)}/test", Delivery, idempotency_key)

    @endpoint
    def rotate_webhook_secret(
        self,
        id: str,
        *,
        secret: str | None = None,
        overlap_hours: float | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Webhook]:
        """Replace the secret. During the overlap, deliveries are signed with the old one too."""
        path = f"{_webhook_path(id)}/rotate-secret"
        return calls.post(
            path, Webhook, idempotency_key, secret=secret, overlap_hours=overlap_hours
        )

    @endpoint
    def replay_webhook(
        self,
        id: str,
        since: datetime | None = None,
        *,
        missed_only: bool | None = None,
        idempotency_key: str | None = None,
    ) -> Call[int]:
        """Send now what the webhook missed, and tell how many events that is.

        With `since`, it sends every event from then on, unless `missed_only` is set.
        """
        start = since and (since if since.tzinfo else since.astimezone()).isoformat()
        return Call(
            "POST",
            f"{_webhook_path(id)}/replay",
            lambda reply: int(reply.body["replayed"]),
            body=without_none(since=start, missed_only=missed_only),
            idempotency_key=idempotency_key,
        )

    @endpoint
    def delivery(self, id: str) -> Call[Delivery]:
        return calls.get(_delivery_path(id), Delivery)

    @endpoint
    def deliveries_page(
        self,
        webhook_id: str | None = None,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Delivery]]:
        return calls.get_page(
            f"{_WEBHOOKS}/deliveries",
            Delivery,
            webhook_id=webhook_id,
            status=status,
            id_prefix=id_prefix,
            page=page,
            per_page=per_page,
        )

    @endpoint
    def replay_delivery(self, id: str, *, idempotency_key: str | None = None) -> Call[Delivery]:
        """Send one event now. It gets a new id only if it was already delivered."""
        return calls.action(f"{_delivery_path(id)}/replay", Delivery, idempotency_key)


def _webhook_path(id: str) -> str:
    return f"{_WEBHOOKS}/{segment(id, 'webhook id')}"


def _delivery_path(id: str) -> str:
    return f"{_WEBHOOKS}/deliveries/{segment(id, 'delivery id')}"
