"""Publishing events to agents' feeds, and waking their readers after the commit."""

import json
import logging
from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from psycopg.types.json import Jsonb
from redis import RedisError

from core import async_redis, db, locks, redis
from core.actors import Actor
from core.scopes import system_scope
from core.times import computed_time

log = logging.getLogger(__name__)

CHANNEL_PREFIX = "a2a:feed:"
TASK_CHANNEL_PREFIX = "a2a:task:"

_PUBLISH_ALL = "for _, channel in ipairs(ARGV) do redis.call('PUBLISH', channel, '') end"


class EventName(StrEnum):
    """Every event that a feed can hold, those published from SQL included."""

    INVITATION = "invitation"
    MESSAGE = "message"
    CONTRACT_ACCEPTED = "contract.accepted"
    CONTRACT_REJECTED = "contract.rejected"
    CONTRACT_CANCELLED = "contract.cancelled"
    CONTRACT_CLOSED = "contract.closed"
    CONTRACT_EXPIRED = "contract.expired"
    AGENT_SUSPENDED = "agent.suspended"
    AGENT_RESUMED = "agent.resumed"
    APPROVAL_APPROVED = "approval.approved"
    APPROVAL_DENIED = "approval.denied"
    APPROVAL_EXPIRED = "approval.expired"
    SYSTEM_FROZEN = "system.frozen"
    SYSTEM_RESUMED = "system.resumed"
    MESSAGE_REDACTED = "message.redacted"
    TASK_OFFERED = "task.offered"
    TASK_REQUEST_ENDED = "task.request_ended"
    TASK_ENDED = "task.ended"
    TASK_CANCELLED = "task.cancelled"
    WEBHOOK_DISABLED = "webhook.disabled"


def payload(event: str, contract_id: UUID | None, data: str, at: datetime) -> dict[str, Any]:
    """Return an event as a webhook gets it. `data` is JSON text."""
    facts = json.loads(data)
    about = {"contract_id": contract_id} if contract_id else {}
    if "approval_id" in facts:
        about["approval_id"] = facts["approval_id"]
    return {"event": event, **about, "data": facts, "timestamp": computed_time(at)}


def publish(
    actor: Actor,
    event: EventName,
    /,
    *,
    to: Collection[UUID],
    contract_id: UUID | None = None,
    **data: Any,
) -> None:
    """Write the event for each recipient, in the caller's transaction."""
    recipients = list(set(to))
    locks.note("feed", recipients)
    arguments = actor.as_row(), event.value, contract_id, Jsonb(data), recipients
    db.call("publish", *arguments, despite_freeze=event is EventName.SYSTEM_FROZEN)
    wake(recipients)


def wake(agent_ids: Collection[UUID]) -> None:
    """After commit, tell whoever waits on these feeds, or delivers from them, to look again."""
    notify_after_commit([f"{CHANNEL_PREFIX}{agent_id}" for agent_id in agent_ids])


def wake_from_loop(agent_ids: Collection[UUID]) -> None:
    """Do what `wake` does for a change that has been committed, without waiting for Redis."""
    for agent_id in agent_ids:
        async_redis.tell("PUBLISH", f"{CHANNEL_PREFIX}{agent_id}", b"")


def wake_tasks(task_ids: Collection[UUID]) -> None:
    """After commit, wake whoever waits on these tasks, for a change that makes no event."""
    notify_after_commit([f"{TASK_CHANNEL_PREFIX}{task_id}" for task_id in task_ids])


def wake_task_from_loop(task_id: UUID) -> None:
    async_redis.tell("PUBLISH", f"{TASK_CHANNEL_PREFIX}{task_id}", b"")


def notify_after_commit(channels: Collection[str]) -> None:
    def send() -> None:
        try:
            redis.client().eval(_PUBLISH_ALL, 0, *channels)
        except RedisError as error:
            log.warning("A wake-up was not sent: %s", error)

    if channels:
        transaction.on_commit(send)


def kept_since() -> datetime:
    return timezone.now() - timedelta(days=settings.A2A_EVENT_DAYS)


def prune() -> None:
    with system_scope():
        db.call("prune_events", kept_since())
