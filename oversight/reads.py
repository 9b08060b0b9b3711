"""Auditing that a person has read a contract, without an entry for each poll."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from audit import trail
from audit.actions import Action
from audit.models import Entry
from core.actors import Actor

ACTIONS = (Action.CONTRACT_READ, Action.TRANSCRIPT_EXPORTED)
INTERVAL = timedelta(minutes=15)


def record(actor: Actor, contract_id: UUID, **details: Any) -> None:
    trail.record(actor, Action.CONTRACT_READ, contract_id=contract_id, **details)


def record_unless_recent(actor: Actor, contract_ids: Iterable[UUID], **details: Any) -> None:
    """Record a read of each contract that has none by this person within the interval."""
    unrecorded = set(contract_ids)
    recent = Entry.objects.filter(
        action=Action.CONTRACT_READ,
        contract_id__in=unrecorded,
        actor_id=actor.own_id,
        at__gt=timezone.now() - INTERVAL,
    )
    for each in unrecorded - {*recent.values_list("contract_id", flat=True)}:
        record(actor, each, **details)
