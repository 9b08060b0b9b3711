"""Publishing to agents' feeds. The rows are the truth; the wake-up after commit is a hint."""

import logging
from collections.abc import Collection
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db import transaction
from psycopg.types.json import Jsonb
from redis import RedisError

from core import db, redis
from core.actors import Actor

log = logging.getLogger(__name__)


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
    SYSTEM_FROZEN = "system.frozen"
    SYSTEM_RESUMED = "system.resumed"


def publish(
    actor: Actor,
    event: EventName,
    *,
    to: Collection[UUID],
    contract_id: UUID | None = None,
    **data: Any,
) -> None:
    """Write the event for each recipient, in the caller's transaction."""
    recipients = list(set(to))
    db.call("publish", actor.as_row(), event.value, contract_id, Jsonb(data), recipients)
    wake(recipients)


def channel(agent_id: UUID) -> str:
    return f"a2a:feed:{agent_id}"


def wake(agent_ids: Collection[UUID]) -> None:
    """After commit, tell whoever waits on these feeds to look again."""

    def send() -> None:
        pipeline = redis.client().pipeline(transaction=False)
        for agent_id in agent_ids:
            pipeline.publish(channel(agent_id), b"")
        try:
            pipeline.execute()
        except RedisError as error:
            log.warning("A wake-up was not sent: %s", error)

    if agent_ids:
        transaction.on_commit(send)
