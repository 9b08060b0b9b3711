"""All concerns of a kind, the cause of one, and dismissing them."""

from uuid import UUID

from django.http import HttpResponse, HttpResponseRedirect
from django.urls import reverse

from a2a.dashboard.forms.concerns import ConcernQuery, Dismissing
from a2a.dashboard.pages import GET, POST, PageContext, own_page, signed_in
from a2a_comms.terminal.wording import count
from core.paging import Paging
from oversight import concerns
from oversight.concerns import Kind
from oversight.incidents import queries, wording

HEADINGS: dict[str, str] = {
    Kind.APPROVAL: "Approvals and questions",
    Kind.LOOP: "Possible loops",
    Kind.BUDGET: "Spent budgets",
    Kind.SIGNATURES: "Signature failures",
    Kind.REFUSALS: "Repeated refusals",
    Kind.WEBHOOK: "Failing webhooks",
    Kind.LIMIT: "Agents at a limit",
    Kind.DEADLINE: "Contracts about to expire",
}


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    asked = page.read(ConcernQuery)
    if not (kind := asked["kind"]):
        return HttpResponseRedirect(reverse("home"))
    found, version = concerns.of_kind(page.actor, kind, Paging(asked["page"]))
    return page.render_live(
        "concerns/list",
        kind=kind,
        heading=HEADINGS.get(kind, "Needs you"),
        found=found,
        version=version,
    )


@signed_in(GET)
def show(page: PageContext, incident_id: UUID) -> HttpResponse:
    count_now = concerns.count(page.actor)  # This also brings the agent's limits up to date.
    details = queries.details(page.actor, incident_id)
    return page.render_live(
        "concerns/show",
        concerns=count_now,
        details=details,
        incident=details.incident,
        concern=concerns.of_incident(details.incident),
        heading=HEADINGS[details.incident.kind],
        advice=wording.advice(details.incident),
    )


@signed_in(POST)
def dismiss(page: PageContext) -> HttpResponse:
    asked = page.read(Dismissing)
    dismissed, newer = concerns.dismiss(page.actor, asked["kind"], asked["id"], asked["version"])
    for_whom = "everybody" if page.actor.is_admin else "your team"
    notice = f"You dismissed {count(dismissed, 'concern')} for {for_whom}." if dismissed else ""
    if newer and asked["id"]:
        notice = "It has happened again since you looked, so it is not dismissed."
    elif newer:
        notice += f" {newer:,} came or went on after you looked, and can still be seen."
    notice = notice.strip() or "It is over, or was dismissed already."
    return page.redirect(notice, own_page(asked["next"]))
