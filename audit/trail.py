"""Writing and reading the trail."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models.functions import Now
from psycopg.types.json import Jsonb

from audit.actions import Action
from audit.models import Entry, Tally
from core import db
from core.actors import SYSTEM, Actor
from core.refusals import Code
from core.scopes import acting_as, system_scope


def record(
    actor: Actor,
    action: Action,
    *,
    agent_id: UUID | None = None,
    contract_id: UUID | None = None,
    **details: Any,
) -> None:
    """Add an entry in the caller's transaction. It is about the acting agent unless told."""
    db.call("audit", actor.as_row(), action.value, agent_id, contract_id, Jsonb(details))


def record_refusal(
    actor: Actor,
    code: Code,
    *,
    action: Action = Action.REQUEST_REFUSED,
    agent_id: UUID | None = None,
    contract_id: UUID | None = None,
    **details: Any,
) -> None:
    """Record a refusal, after the refused work has rolled back. A flood is only counted.

    Pass no part of a message or a refusal's wording: either may quote content, and the trail
    can never forget.
    """
    db.call(
        "audit_refusal",
        actor.as_row(),
        action.value,
        code.value,
        agent_id,
        contract_id,
        Jsonb(details),
        settings.A2A_REFUSALS_STORED_PER_MINUTE,
    )


def close_tallies() -> None:
    """For each finished minute of a flood, write one entry with the number left out."""
    with system_scope():
        # Half a minute of slack, for a refusal that read the clock just before the minute ended.
        finished = Tally.objects.filter(minute__lt=Now() - timedelta(seconds=90))
        for tally in finished.select_for_update(skip_locked=True).order_by("minute"):
            left_out = tally.count - settings.A2A_REFUSALS_STORED_PER_MINUTE
            if left_out > 0:
                record(
                    SYSTEM,
                    Action.REFUSALS_COUNTED,
                    agent_id=tally.agent_id,
                    code=tally.code,
                    subject=tally.subject,
                    minute=tally.minute.isoformat(),
                    count=left_out,
                )
            tally.delete()


def latest(actor: Actor, limit: int, **matching: Any) -> list[Entry]:
    """The newest entries that the actor may see, oldest first."""
    with acting_as(actor):
        return list(Entry.objects.filter(**matching).order_by("-at", "-id")[:limit])[::-1]
