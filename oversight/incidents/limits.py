"""Noticing the agents that are at an hourly limit or at their capacity.

A send must not pay for this, and a page cannot look at every agent. So the worker looks at them
all every few seconds, and a page only at the last few that have acted since.
"""

from datetime import datetime, timedelta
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
from contracts.models import Contract
from core import db, locks
from core.actors import Actor
from core.scopes import system_scope
from oversight.models import Incident, Mark

CHECK_SECONDS = 10
# If the worker's last check is older than this, a page checks all of its reader's agents itself.
MAX_AGE = timedelta(minutes=1)
# A check takes a while, and an entry gets its time before it commits.
OVERLAP = timedelta(seconds=2)
LATEST_SENDS = 20
LATEST_CHANGES = 4
CAPACITY = "max_contracts"

# These can change an agent's limits, or how much of them it uses.
_CHANGES = (
    Action.AGENT_LIMITS_SET,
    Action.AGENT_UPDATED,
    Action.AGENT_SUSPENDED,
    Action.AGENT_RESUMED,
    Action.CONTRACT_PROPOSED,
    Action.CONTRACT_ACCEPTED,
    Action.CONTRACT_REJECTED,
    Action.CONTRACT_CANCELLED,
    Action.CONTRACT_CLOSED,
    Action.CONTRACT_EXPIRED,
)


def check_all() -> None:
    check(Agent.objects.all())
    with system_scope():
        # A roll-up may hold the row for long, and the next check will do as well.
        if locks.row(Mark.objects.all(), skip_locked=True):
            Mark.objects.update(limits_checked_at=Now())


def catch_up(actor: Actor) -> None:
    """Check the agents that the worker's last check is most likely to be wrong about."""
    recent = Mark.objects.filter(limits_checked_at__gt=Now() - MAX_AGE)
    with system_scope():
        checked_at = recent.values_list("limits_checked_at", flat=True).first()
        ids = _latest_to_act(checked_at - OVERLAP) if checked_at else None
    if ids is None:
        check(agents.controlled_by(actor))
    elif ids:
        check(Agent.objects.filter(id__in=ids))


def check(among: QuerySet[Agent]) -> None:
    """Bring these agents' incidents up to date."""
    with system_scope():
        changes = _changes(among)
    # Each has a transaction of its own, so that two checks cannot deadlock.
    for agent_id, limits in changes.items():
        db.call("note_limits", agent_id, Jsonb(limits))


def _latest_to_act(since: datetime) -> set[UUID]:
    """Return the latest senders that may send no more, and the agents of the latest changes."""
    entries = Entry.objects.filter(at__gt=since).order_by("-at")
    sends = entries.filter(action=Action.MESSAGE_SENT).values("agent_id")[:LATEST_SENDS]
    senders = Agent.objects.filter(id__in=sends).values_list("id", _wait(Meter.MESSAGES))
    found = {agent_id for agent_id, wait in senders if wait is not None}
    parties = Subquery(Contract.objects.filter(id=OuterRef("contract_id")).values("party_ids"))
    changes = entries.filter(action__in=_CHANGES).values_list("agent_id", parties)
    for agent_id, party_ids in changes[:LATEST_CHANGES]:
        found.update(party_ids or [agent_id])
    return found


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


def _wait(meter: Meter) -> Func:
    """Select the seconds to wait at an hourly limit, which is null unless that is used up."""
    default = Value(getattr(settings, f"A2A_{meter.upper()}"))
    allowed = Coalesce(meter.value, default, output_field=IntegerField())
    arguments = F("id"), Value(meter.value), allowed
    return Func(*arguments, function="a2a.hourly_wait", output_field=FloatField())
