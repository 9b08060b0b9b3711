"""The lists of approvals that a person pages through."""

from collections.abc import Sequence

from contracts import approvals
from contracts.models import Approval
from core.actors import Actor
from core.paging import Cursor, CursorPage, newest_first
from core.scopes import acting_as
from oversight import task_summaries

PER_PAGE = 25
MAX_PENDING = 200


def pending_approvals(actor: Actor) -> Sequence[Approval]:
    """Return the pending approvals, those that expire soonest first."""
    task_summaries.apply_due(actor)
    with acting_as(actor):
        return list(approvals.pending().order_by("expires_at")[:MAX_PENDING])


def settled_approvals(actor: Actor, before: Cursor | None) -> CursorPage[Approval]:
    rows = Approval.objects.exclude(status=Approval.Status.PENDING).select_related("agent")
    with acting_as(actor):
        return newest_first(rows.defer("details"), "created_at", before, PER_PAGE)
