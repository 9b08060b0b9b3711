"""The lists of contracts and approvals that a person filters and pages through."""

import re
from collections.abc import Mapping, Sequence

from django.db.models import Prefetch, Q

from access import agents
from access.models import Agent
from access.names import normalize
from contracts import approvals
from contracts.models import OPEN, Approval, Contract, Participant, Status
from contracts.transitions import expire_overdue
from core.actors import Actor
from core.paging import Cursor, CursorPage, id_range, newest_first
from core.scopes import acting_as
from oversight import task_summaries

STATES = ("open", *Status.values)  # "open" stands for proposed or active
PER_PAGE = 25
MAX_PENDING = 200


def contracts(
    actor: Actor, filters: Mapping[str, str], before: Cursor | None = None, limit: int = PER_PAGE
) -> CursorPage[Contract]:
    """List contracts. The filters are a `status` from STATES, an `agent`, and a search, `q`."""
    parties = Prefetch("participants", Participant.objects.select_related("agent"))
    rows = Contract.objects.defer("description", "message_schema").prefetch_related(parties)
    expire_overdue(actor)
    with acting_as(actor):
        if status := filters.get("status"):
            rows = rows.filter(OPEN if status == "open" else Q(status=status))
        if agent := filters.get("agent"):
            rows = rows.filter(party_ids__contains=[agents.find(actor, agent).id])
        if search := filters.get("q"):
            rows = rows.filter(_matching(search[:200]))
        return newest_first(rows, "created_at", before, limit)


def pending_approvals(actor: Actor) -> Sequence[Approval]:
    """Return the pending approvals, those that expire soonest first."""
    task_summaries.apply_due(actor)
    with acting_as(actor):
        return list(approvals.pending().order_by("expires_at")[:MAX_PENDING])


def settled_approvals(actor: Actor, before: Cursor | None) -> CursorPage[Approval]:
    rows = Approval.objects.exclude(status=Approval.Status.PENDING).select_related("agent")
    with acting_as(actor):
        return newest_first(rows.defer("details"), "created_at", before, PER_PAGE)


def _matching(search: str) -> Q:
    """Match part of the title, the start of the id, or a party's whole name."""
    found = Q(title__icontains=search)
    if re.fullmatch(r"[0-9a-f]{4,32}", digits := search.lower().replace("-", "")):
        found |= Q(id__range=id_range(digits))
    if party := Agent.objects.filter(name=normalize(search)).first():
        found |= Q(party_ids__contains=[party.id])
    return found
