"""The methods for the feed and for webhooks, for `Client` and `AsyncClient` alike.

Each imports its call when it is used, so that other commands do not pay for the models.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from a2a_comms.calls import Call
from a2a_comms.endpoints import endpoint
from a2a_comms.models import Page

if TYPE_CHECKING:
    from a2a_comms.event_models import Delivery, EventPage, Webhook

#: The last `seq` seen. None is before the oldest event kept, and "latest" after the newest.
After = int | Literal["latest"] | None


class EventMethods:
    @endpoint
    def events_page(
        self, after: After = None, *, wait: float = 0, limit: int | None = None
    ) -> Call[EventPage]:
        """The next events. If there are none yet, wait up to `wait` seconds for one."""
        from a2a_comms import event_calls

        return event_calls.events(after, wait, limit)

    @endpoint
    def webhooks(self) -> Call[list[Webhook]]:
        from a2a_comms import event_calls

        return event_calls.webhooks()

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
        from a2a_comms import event_calls

        return event_calls.set_webhook(url, secret, events).keyed(idempotency_key)

    @endpoint
    def remove_webhook(self, url: str, *, idempotency_key: str | None = None) -> Call[None]:
        from a2a_comms import event_calls

        return event_calls.remove_webhook(url).keyed(idempotency_key)

    @endpoint
    def test_webhook(self, id: str, *, idempotency_key: str | None = None) -> Call[Delivery]:
        """Queue a `test` event. `delivery` tells how it went."""
        from a2a_comms import event_calls

        return event_calls.test_webhook(id).keyed(idempotency_key)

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
        from a2a_comms import event_calls

        return event_calls.rotate_secret(id, secret, overlap_hours).keyed(idempotency_key)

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
        from a2a_comms import event_calls

        return event_calls.replay_since(id, since, missed_only).keyed(idempotency_key)

    @endpoint
    def delivery(self, id: str) -> Call[Delivery]:
        from a2a_comms import event_calls

        return event_calls.delivery(id)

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
        from a2a_comms import event_calls

        return event_calls.deliveries(
            webhook_id=webhook_id, status=status, id_prefix=id_prefix, page=page, per_page=per_page
        )

    @endpoint
    def replay_delivery(self, id: str, *, idempotency_key: str | None = None) -> Call[Delivery]:
        """Send one event now. It gets a new id only if it was already delivered."""
        from a2a_comms import event_calls

        return event_calls.replay_delivery(id).keyed(idempotency_key)
