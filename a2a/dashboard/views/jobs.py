"""The list of jobs, one job's page, and stopping it."""

from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard import forms
from a2a.dashboard.forms.jobs import JobQuery
from a2a.dashboard.pages import GET, GET_OR_POST, PageContext, signed_in
from a2a.dashboard.refusal_pages import TO_THE_JOB, explained
from a2a.dashboard.waterfall import Waterfall
from a2a_comms.terminal.wording import count
from contracts.jobs import stopping
from core.refusals import Code, Refusal
from oversight.jobs import details, listings


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    with_single = page.read(forms.PageQuery)["show"] == "all"
    jobs = listings.page(page.actor, page.cursor(), with_single=with_single)
    return page.render_live("jobs/list", jobs=jobs, found=jobs.found, with_single=with_single)


@signed_in(GET)
def show(page: PageContext, job_id: UUID) -> HttpResponse:
    query = page.read(JobQuery)
    found = details.get(page.actor, job_id, query["task"], query["start"])
    return page.render_live(
        "jobs/show",
        details=found,
        tree=found.tree,
        job=found.tree.job,
        waterfall=Waterfall(found, query["task"]),
        is_in_order=bool(query["start"]),
        currency=settings.A2A_CURRENCY,
    )


@signed_in(GET_OR_POST)
@explained("This job cannot be stopped", TO_THE_JOB)
def stop(page: PageContext, job_id: UUID) -> HttpResponse:
    found = details.get(page.actor, job_id, None, None)
    tree = found.tree
    if not tree.is_first_caller:
        message = "Only admins, and the operators of the agent that started a job, can stop it."
        raise Refusal(Code.FORBIDDEN, message)
    if not found.offers_stop:
        raise Refusal(Code.INVALID_STATE, f"It has already {tree.state}.")
    first, opened = tree.nodes[0], tree.totals.open_tasks
    cancelled = f"This cancels its {count(opened, 'open task')}. " if opened else ""
    return page.confirm(
        lambda values: stopping.stop(page.actor, job_id, {"reason": values["reason"] or None}),
        done="The job is stopped.",
        heading="Stop this job?",
        subject=f"{first.caller.name} asked {first.agent.name}",
        explanation=(
            f"{cancelled}No task can join it or answer in it afterwards, and that cannot be "
            "undone. Its agents' other work goes on."
        ),
        reason="optional",
        longest_text=settings.A2A_MAX_REASON_LENGTH,
        button="Stop the job",
        is_destructive=True,
        back=reverse("job", args=[job_id]),
        poll_url=page.request.path,
    )
