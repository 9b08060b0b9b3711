"""Noticing the agents that are at an hourly limit or at their capacity.

A send must not pay for this, and a page cannot look at every agent. So the worker looks at them
all every few seconds, and a page only at those that acted last.
"""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import F, FloatField, Func, IntegerField, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Now
from psycopg.types.json import Jsonb

from access import agents
from access.models import Agent
from access.rate_limits import Meter
from audit.actions import Action
from audit.models import Entry
from contracts import capacity
from contracts.models import Participant
from core import db, locks
from core.actors import Actor
from core.scopes import system_scope
from oversight.models import Incident, Mark

CHECK_SECONDS = 10
# If the worker's last check is older than this, a page checks all of its reader's agents itself.
MAX_AGE = timedelta(minutes=1)
LATEST_ENTRIES = 10
CAPACITY = "max_contracts"

_CHANGING_NOTHING = (Action.REQUEST_REFUSED, Action.CONTRACT_READ)


def check_all() -> None:
    check(Agent.objects.all())
    with system_scope():
        # A roll-up may hold the row for long, and the next check will do as well.
        if locks.row(Mark.objects.all(), skip_locked=True):
            Mark.objects.update(limits_checked_at=Now())


def catch_up(actor: Actor) -> None:
    """Check the agents that the worker's last check is most likely to be wrong about."""
    with system_scope():
        is_watched = Mark.objects.filter(limits_checked_at__gt=Now() - MAX_AGE).exists()
        changes = _changes(_latest_to_act() if is_watched else agents.controlled_by(actor))
    _store(changes)


def check(among: QuerySet[Agent]) -> None:
    """Bring these agents' incidents up to date."""
    with system_scope():
        changes = _changes(among)
    _store(changes)


def _latest_to_act() -> QuerySet[Agent]:
    entries = Entry.objects.exclude(action__in=_CHANGING_NOTHING)
    latest = entries.exclude(agent_id=None, contract_id=None).order_by("-id")[:LATEST_ENTRIES]
    parties = Participant.objects.filter(contract__in=latest.values("contract_id"))
    return Agent.objects.filter(id__in=parties.values("agent_id").union(latest.values("agent_id")))


def _changes(among: QuerySet[Agent]) -> dict[UUID, dict[str, int]]:
    """Return the limits that each agent is at, if they are not those that its incident has."""
    stored = Incident.objects.filter(agent=OuterRef("id"), cause="limit").values("full_limits")
    waits = {f"{meter}_wait": _wait(meter) for meter in Meter}
    needed = among.only("status", "chosen_max_contracts", CAPACITY, *Meter)
    found = list(needed.annotate(stored=Subquery(stored), **waits))
    without_room = capacity.full(found)
    changes: dict[UUID, dict[str, int]] = {}
    for agent in found:
        names = [meter.value for meter in Meter if getattr(agent, f"{meter}_wait") is not None]
        if agent.id in without_room:
            names.append(CAPACITY)
        is_active = agent.status == Agent.Status.ACTIVE
        limits = {name: agent.limit(name) for name in names if is_active}
        if limits != (agent.stored or {}):
            changes[agent.id] = limits
    return changes


def _store(changes: dict[UUID, dict[str, int]]) -> None:
    # Each has a transaction of its own, so that two checks cannot deadlock.
    for agent_id, limits in changes.items():
        db.call("note_limits", agent_id, Jsonb(limits))


def _wait(meter: Meter) -> Func:
    """Select the seconds to wait at an hourly limit, which is null unless that is used up."""
    default = Value(getattr(settings, f"A2A_{meter.upper()}"))
    allowed = Coalesce(meter.value, default, output_field=IntegerField())
    arguments = F("id"), Value(meter.value), allowed
    return Func(*arguments, function="a2a.hourly_wait", output_field=FloatField())
