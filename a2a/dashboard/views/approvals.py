"""Agents' requests for approval, and deciding them."""

from uuid import UUID

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.pages import GET, GET_OR_POST, PageContext, signed_in
from contracts import approvals
from core.refusals import Refusal
from oversight import listings


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    return page.render_live(
        "approvals/list",
        pending=listings.pending_approvals(page.actor),
        found=listings.settled_approvals(page.actor, page.cursor()),
    )


@signed_in(GET_OR_POST)
def show(page: PageContext, approval_id: UUID) -> HttpResponse:
    approval, problem = approvals.get(page.actor, approval_id), None
    form = forms.Decision.of(page.request)
    if form.is_bound:
        try:
            values = form.read()
            approved, comment = values["decision"] == "approve", values["comment"]
            decided = approvals.decide(page.actor, approval_id, approved=approved, comment=comment)
            notice = f"You {decided.status} the request, and {decided.agent.name} was told."
            return page.redirect(notice, "approvals")
        except Refusal as refusal:
            page.record_refusal(refusal)
            # Read the approval again, since somebody else may have just decided it.
            approval, problem = approvals.get(page.actor, approval_id), refusal
    return page.render(
        "approvals/show", problem, form=form, approval=approval, poll_url=page.request.path
    )
