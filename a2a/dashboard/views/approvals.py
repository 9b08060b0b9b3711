"""What agents have asked, and deciding it."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import FORM, LOOK, Visit, signed_in
from contracts import approvals
from core.refusals import Code, Refusal
from oversight import listings


@signed_in(LOOK)
def listing(visit: Visit) -> HttpResponse:
    return visit.live_page(
        "approvals/list",
        pending=listings.pending_approvals(visit.actor),
        found=listings.settled_approvals(visit.actor, visit.cursor()),
    )


@signed_in(FORM)
def show(visit: Visit, approval_id: UUID) -> HttpResponse:
    approval, problem = approvals.get(visit.actor, approval_id), None
    if visit.request.method == "POST":
        try:
            return _decide(visit, approval_id)
        except Refusal as refusal:
            visit.record(refusal)
            # Read again: somebody else's decision may be why.
            approval, problem = approvals.get(visit.actor, approval_id), refusal
    return visit.page("approvals/show", problem, approval=approval, poll_url=visit.request.path)


def _decide(visit: Visit, approval_id: UUID) -> HttpResponse:
    decision = visit.typed("decision")
    if decision not in ("approve", "deny"):
        raise Refusal(Code.VALIDATION_ERROR, "Choose to approve or to deny.")
    decided = approvals.decide(
        visit.actor, approval_id, approved=decision == "approve", comment=visit.typed("comment")
    )
    notice = f"You {decided.status} the request, and {decided.agent.name} was told."
    return visit.done(notice, reverse("approvals"))
