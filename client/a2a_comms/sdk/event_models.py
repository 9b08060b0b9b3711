"""Events, webhooks and deliveries, as the platform reports them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from a2a_comms.sdk.models import Message, Model


@dataclass(frozen=True)
class Event(Model):
    #: An event that arrives twice has the same id. From a webhook, it is the delivery's id.
    id: str
    event: str
    contract_id: str | None
    approval_id: str | None
    data: dict[str, Any]
    timestamp: datetime


@dataclass(frozen=True)
class FeedEvent(Event):
    seq: int
    #: The message itself, if this is a `message` event.
    message: Message | None


@dataclass(frozen=True)
class EventPage(Model):
    data: tuple[FeedEvent, ...]
    #: The `after` for the next page.
    next: int
    #: The epoch changes when a backup is restored, after which a `seq` may name another event.
    epoch: str


@dataclass(frozen=True)
class Webhook(Model):
    id: str
    url: str
    events: tuple[str, ...]
    is_active: bool
    #: `working` or `failing`, by its last attempt; otherwise `untried` or `off`.
    health: str | None
    disabled_reason: str | None
    #: Whether somebody who holds a revoked key may know the secret.
    needs_new_secret: bool | None
    failure_count: int
    last_delivery_at: datetime | None
    previous_secret_expires_at: datetime | None
    created_at: datetime
    updated_at: datetime
    #: The secret is given only by the call in which the platform made it.
    secret: str | None = field(repr=False)


@dataclass(frozen=True)
class Attempt(Model):
    at: datetime
    #: The status is None if no answer came.
    status_code: int | None
    duration_ms: int | None
    response: str | None
    error: str | None


@dataclass(frozen=True)
class Delivery(Model):
    id: str
    webhook_id: str
    url: str
    event: str
    event_seq: int | None
    status: str
    #: The number of all attempts. `attempts` lists only the latest ones.
    attempts_made: int | None
    next_attempt_at: datetime | None
    created_at: datetime
    attempts: tuple[Attempt, ...]

    @property
    def was_skipped(self) -> bool:
        """Whether the delivery was never tried, because the webhook was off."""
        return self.status == "failed" and not self.attempts
