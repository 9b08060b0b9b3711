"""Implied contracts, which the platform proposes for a task whose request names no contract.

Many callers never name one, so each of their calls makes a contract. These must use up neither
the caller's hourly proposals nor either side's capacity.
"""

from dataclasses import replace

from django.db.models import Q, QuerySet

from access.models import Usage
from access.rate_limits import Meter
from contracts.models import CloseCause, Contract, Status
from contracts.transitions import Move, end_all
from core import locks
from core.actors import SYSTEM, Actor
from core.scopes import system_scope

CLOSE_REASON = "Closed while idle, to make room for another contract"
# Every open task keeps a turn, so a contract that keeps none has no open task.
IDLE = Q(kept_turns=0, status=Status.ACTIVE, implied_at__isnull=False)


def mark(contract: Contract) -> None:
    """Mark a contract as implied. Call this right after `build_proposal` has used its unit."""
    is_free = contract.ends_with_task_id
    contract.implied_at = contract.created_at if is_free else _units(contract).latest("number").at


def give_unit_back(contract: Contract) -> None:
    """Return an implied contract's hourly unit as it becomes active. Until then it counts.

    A successor keeps its unit, or a contract's limit on turns would limit nothing.
    """
    if contract.implied_at and not (contract.ends_with_task_id or contract.continues_id):
        with system_scope():
            _units(contract).filter(at=contract.implied_at).delete()


def close_idle(
    actor: Actor, among: QuerySet[Contract], count: int, making_room_for: Contract
) -> bool:
    """Close the `count` that have been idle longest. With too few, close none and return False."""
    # An acceptance has locked a contract already, so waiting for another could deadlock.
    oldest = among.filter(IDLE).only("party_ids").order_by("updated_at")
    found = locks.rows(oldest, limit=count, skip_locked=True)
    if len(found) < count:
        return False
    locks.feeds([party for each in [*found, making_room_for] for party in each.party_ids])
    ids = [contract.id for contract in found]
    platform = replace(SYSTEM, request_id=actor.request_id)
    end_all(platform, ids, Move.CLOSE, CLOSE_REASON, CloseCause.IDLE)
    return True


def _units(contract: Contract) -> QuerySet[Usage]:
    return Usage.objects.filter(agent_id=contract.proposer_id, meter=Meter.PROPOSALS)
