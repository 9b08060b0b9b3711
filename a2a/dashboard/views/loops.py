"""A possible loop, and a person's answer to it."""

from uuid import UUID

from django.conf import settings
from django.http import HttpResponse

from a2a.dashboard.forms.jobs import LoopCancellation, LoopQuery
from a2a.dashboard.pages import GET, POST, PageContext, signed_in
from a2a_comms.terminal import wording
from oversight import task_summaries
from oversight.loops import decisions


@signed_in(GET)
def show(page: PageContext, loop_id: UUID) -> HttpResponse:
    task_summaries.apply_due(page.actor)
    summary = decisions.get(page.actor, loop_id)
    tasks = decisions.open_tasks(page.actor, summary.loop)
    known_ids = page.read(LoopQuery)["task"]
    return page.render(
        "loops/updates" if page.is_poll else "loops/show",
        poll_url=page.request.path,
        known_tasks=task_summaries.states(page.actor, known_ids),
        has_unlisted=page.is_poll and any(each.id not in known_ids for each in tasks.listed),
        summary=summary,
        loop=summary.loop,
        tasks=tasks,
        cancel_period=_cancel_period(),
    )


@signed_in(POST)
def cancel(page: PageContext, loop_id: UUID) -> HttpResponse:
    number = decisions.cancel(page.actor, loop_id, page.read(LoopCancellation)["keep"])
    done = f"You cancelled {wording.count(number, 'task')}."
    return page.redirect(
        f"{done} Any that join the loop in the next {_cancel_period()} are cancelled too.", "home"
    )


@signed_in(POST)
def dismiss(page: PageContext, loop_id: UUID) -> HttpResponse:
    decisions.dismiss(page.actor, loop_id)
    return page.redirect("It is dismissed, and its tasks go on.", "home")


def _cancel_period() -> str:
    return wording.span(settings.A2A_LOOP_CANCEL_SECONDS)
