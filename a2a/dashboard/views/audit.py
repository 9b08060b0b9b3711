"""Filtering and exporting the audit trail."""

from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone

from a2a.dashboard import exports
from a2a.dashboard.forms.audit import AuditFilter
from a2a.dashboard.pages import GET, PageContext, signed_in
from access.models import Agent
from audit.actions import Action
from audit.seals import sealing, verification
from core.paging import CursorPage
from core.refusals import Refusal
from core.scopes import acting_as
from oversight import audit_search


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    form, problem = AuditFilter.of(page.request), None
    try:
        found = audit_search.page(page.actor, before=page.cursor(), filters=form.read())
    except Refusal as refusal:
        found, problem = CursorPage([], None), refusal
    with acting_as(page.actor):
        about = Agent.objects.in_bulk({entry.agent_id for entry in found.rows if entry.agent_id})
    return page.render(
        "audit",
        problem,
        found=found,
        rows=[(entry, entry.agent_id and about.get(entry.agent_id)) for entry in found.rows],
        form=form,
        actions=sorted(Action),
        verification=verification.last_verification(),
        seal=sealing.newest(),
    )


@signed_in(["GET"])
def export(page: PageContext, extension: str) -> HttpResponseBase:
    media_type, write = exports.FORMATS[extension]
    batches = audit_search.export(page.actor, page.read(AuditFilter), extension)
    name = f"audit-{timezone.now():%Y%m%d-%H%M%S}.{extension}"
    return exports.download(write(batches), media_type, name)
