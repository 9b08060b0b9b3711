"""Dismissing a concern, as far as the person had seen it.

An admin's dismissal counts for everybody. A member's counts only for the team of their agent, so it
silences neither an admin nor another team.
"""

from collections.abc import Collection
from datetime import datetime
from typing import TypeVar
from uuid import UUID

from django.db.models import Exists, F, Model, OuterRef, Q, QuerySet
from django.utils import timezone

from access import agents
from audit import trail
from audit.actions import Action
from core.actors import Actor
from oversight.models import Dismissal

M = TypeVar("M", bound=Model)


def counting_for(actor: Actor) -> QuerySet[Dismissal]:
    """Select the dismissals that hide a concern from the actor. Read them in the actor's scope."""
    by_admins = Q(team_id=None)
    by_own_team = Q(team_id=F("agent__team_id"))
    return Dismissal.objects.filter(by_admins if actor.is_admin else by_admins | by_own_team)


def without_dismissed(actor: Actor, rows: QuerySet[M], version_field: str) -> QuerySet[M]:
    """Leave out the rows that were dismissed, unless their time in `version_field` is later."""
    covering = counting_for(actor).filter(
        subject_id=OuterRef("id"), version__gte=OuterRef(version_field)
    )
    return rows.filter(~Exists(covering))


def add(
    actor: Actor, kind: str, subject_id: UUID, version: datetime, agent_ids: Collection[UUID]
) -> None:
    """Dismiss a concern for those of its agents that the actor controls, in the actor's scope."""
    own = agents.controlled_by(actor).filter(id__in=agent_ids)
    for agent_id, team_id in own.values_list("id", "team_id"):
        Dismissal.objects.create(
            subject_id=subject_id,
            agent_id=agent_id,
            team_id=None if actor.is_admin else team_id,
            version=version,
            dismissed_by=actor.name,
            dismissed_at=timezone.now(),
        )
        trail.record(
            actor,
            Action.CONCERN_DISMISSED,
            agent_id=agent_id,
            kind=kind,
            concern_id=str(subject_id),
        )
