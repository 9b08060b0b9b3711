"""The lists of contracts and approvals that a person filters and pages through."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Prefetch, Q

from access import agents
from access.models import Agent
from access.names import tidy
from contracts import approvals
from contracts.models import OPEN, Approval, Contract, Participant, Status
from contracts.transitions import expire_overdue
from core.actors import Actor
from core.paging import Cursor, CursorPage, id_range, newest_first
from core.scopes import acting_as

STATES = ("open", *Status.values)  # "open" stands for proposed or active
PER_PAGE = 25
MAX_PENDING = 200


@dataclass(frozen=True, slots=True)
class ContractFilter:
    status: str = ""  # one of STATES
    agent: str = ""
    search: str = ""  # matches part of the title, the start of the id, or a party's whole name


def contracts(
    actor: Actor, filters: ContractFilter, before: Cursor | None = None, limit: int = PER_PAGE
) -> CursorPage[Contract]:
    parties = Prefetch("participants", Participant.objects.select_related("agent"))
    rows = Contract.objects.defer("description", "message_schema").prefetch_related(parties)
    expire_overdue(actor)
    with acting_as(actor):
        if filters.status:
            rows = rows.filter(OPEN if filters.status == "open" else Q(status=filters.status))
        if filters.agent:
            rows = rows.filter(party_ids__contains=[agents.find(actor, filters.agent).id])
        if filters.search:
            rows = rows.filter(_matching(filters.search))
        return newest_first(rows, "created_at", before, limit)


def pending_approvals(actor: Actor) -> Sequence[Approval]:
    """Return the pending approvals, those that expire soonest first."""
    approvals.expire_overdue(actor)
    with acting_as(actor):
        return list(approvals.pending().order_by("expires_at")[:MAX_PENDING])


def settled_approvals(actor: Actor, before: Cursor | None) -> CursorPage[Approval]:
    rows = Approval.objects.exclude(status=Approval.Status.PENDING).select_related("agent")
    with acting_as(actor):
        return newest_first(rows.defer("details"), "created_at", before, PER_PAGE)


def _matching(search: str) -> Q:
    found = Q(title__icontains=search)
    if re.fullmatch(r"[0-9a-f]{4,32}", digits := search.lower().replace("-", "")):
        found |= Q(id__range=id_range(digits))
    if party := Agent.objects.filter(name=tidy(search)).first():
        found |= Q(party_ids__contains=[party.id])
    return found
