"""Writes and reads the audit trail."""

from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from audit.actions import Action
from audit.models import Entry
from core import db
from core.actors import Actor
from core.scopes import acting_as


def record(
    actor: Actor,
    action: Action,
    *,
    agent_id: UUID | None = None,
    contract_id: UUID | None = None,
    **details: Any,
) -> None:
    """Add an entry in the caller's transaction. `agent_id` defaults to the acting agent."""
    db.call("audit", actor.as_row(), action.value, agent_id, contract_id, Jsonb(details))


def latest(actor: Actor, limit: int, **matching: Any) -> list[Entry]:
    """Return the newest entries that the actor may see, oldest first."""
    with acting_as(actor):
        return list(Entry.objects.filter(**matching).order_by("-at", "-id")[:limit])[::-1]
