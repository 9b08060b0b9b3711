"""Implied contracts, which the platform proposes for an A2A request that names no context.

Many A2A clients never name one, so each of their calls makes a contract. These must use up neither
the caller's hourly proposals nor either side's capacity.
"""

from dataclasses import replace

from django.db.models import Exists, OuterRef, QuerySet

from access.models import Usage
from access.rate_limits import Meter
from contracts.models import OPEN_TASK, CloseCause, Contract, Participant, Status, Task
from contracts.transitions import Move, end_all
from core import locks
from core.actors import SYSTEM, Actor
from core.scopes import system_scope

CLOSE_REASON = "Closed while idle, to make room for another contract"


def mark(contract: Contract) -> None:
    """Mark a contract as implied. Call this right after `build_proposal` has used its unit."""
    contract.implied_at = _units(contract).latest("number").at


def give_unit_back(contract: Contract) -> None:
    """Return an implied contract's hourly unit as it becomes active. Until then it counts."""
    if contract.implied_at:
        with system_scope():
            _units(contract).filter(at=contract.implied_at).delete()


def close_idle(
    actor: Actor, among: QuerySet[Contract], count: int, making_room_for: Contract
) -> bool:
    """Close the `count` that have been idle longest. With too few, close none and return False."""
    parties = Participant.objects.filter(contract=OuterRef(OuterRef("id"))).values("agent_id")
    is_busy = Exists(Task.objects.filter(OPEN_TASK, agent__in=parties, contract=OuterRef("id")))
    idle = among.filter(~is_busy, status=Status.ACTIVE, implied_at__isnull=False)
    # An acceptance has locked a contract already, so waiting for another could deadlock.
    oldest = locks.rows(idle.only("id").order_by("updated_at"), limit=count, skip_locked=True)
    ids = [contract.id for contract in oldest]
    # They are read again, since the query above misses a task committed just before its lock.
    found = list(idle.filter(id__in=ids).values_list("party_ids", flat=True))
    if len(found) < count:
        return False
    locks.feeds([each for ids in [*found, making_room_for.party_ids] for each in ids])
    platform = replace(SYSTEM, request_id=actor.request_id)
    end_all(platform, ids, Move.CLOSE, CLOSE_REASON, CloseCause.IDLE)
    return True


def _units(contract: Contract) -> QuerySet[Usage]:
    return Usage.objects.filter(agent_id=contract.proposer_id, meter=Meter.PROPOSALS)
