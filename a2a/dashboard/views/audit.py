"""Filtering and exporting the audit trail."""

from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone

from a2a.dashboard import exports
from a2a.dashboard.forms.audit import AuditFilter
from a2a.dashboard.pages import GET, PageContext, signed_in
from audit.actions import Action
from audit.seals import sealing, verification
from core.refusals import Refusal
from oversight.audit_search import entries


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    try:
        found = entries.page(page.actor, before=page.cursor(), filters=page.read(AuditFilter))
    except Refusal as refusal:
        return _render(page, problem=refusal)
    return _render(page, found)


@signed_in(["GET"])
def export(page: PageContext, extension: str) -> HttpResponseBase:
    media_type, write = exports.FORMATS[extension]
    try:
        batches = entries.export(page.actor, page.read(AuditFilter), extension)
    except Refusal as refusal:
        page.record_refusal(refusal)
        return _render(page, problem=refusal, is_export=True)
    name = f"audit-{timezone.now():%Y%m%d-%H%M%S}.{extension}"
    return exports.download(write(batches), media_type, name)


def _render(
    page: PageContext,
    found: entries.Found | None = None,
    problem: Refusal | None = None,
    *,
    is_export: bool = False,
) -> HttpResponse:
    return page.render(
        "audit",
        problem,
        found=found,
        is_export=is_export,
        form=AuditFilter.of(page.request),
        actions=sorted(Action),
        verification=verification.last_verification(),
        seal=sealing.newest(),
    )
