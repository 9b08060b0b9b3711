"""Agents' requests for approval and their questions, and answering them."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard import previews
from a2a.dashboard.forms.approvals import Decision
from a2a.dashboard.pages import GET, GET_OR_POST, PageContext, signed_in
from contracts import approvals
from contracts.models import Approval
from core.refusals import Refusal
from oversight import listings, task_summaries, timelines


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    return page.render_live(
        "approvals/list",
        pending=listings.pending_approvals(page.actor),
        found=listings.settled_approvals(page.actor, page.cursor()),
    )


@signed_in(GET_OR_POST)
def show(page: PageContext, approval_id: UUID) -> HttpResponse:
    task_summaries.apply_due(page.actor)
    approval, problem = approvals.get(page.actor, approval_id), None
    summary = task_summaries.one(page.actor, approval.task_id)
    form = Decision.of(page.request)
    if form.is_bound:
        try:
            decided = approvals.decide(page.actor, approval_id, **form.read_for(approval))
        except Refusal as refusal:
            page.record_refusal(refusal)
            # Read the approval again, since somebody else may have just decided it.
            approval, problem = approvals.get(page.actor, approval_id), refusal
        else:
            back = reverse("approvals")
            if summary and form.cleaned_data["back"] == "contract":
                back = reverse("contract", args=[summary.task.contract_id])
            return page.redirect(_notice(decided), back)
    segment = summary and timelines.around_task(page.actor, summary.task, is_poll=page.is_poll)
    return page.render(
        "approvals/updates" if page.is_poll else "approvals/show",
        problem,
        form=form,
        approval=approval,
        summary=summary,
        segment=segment,
        previews=previews.in_timeline(page.actor, segment.items if segment else ()),
        poll_url=page.request.path,
    )


def _notice(decided: Approval) -> str:
    thing = "question" if decided.kind == Approval.Kind.QUESTION else "request"
    return f"You {decided.status_word} the {thing}, and {decided.agent.name} was told."
