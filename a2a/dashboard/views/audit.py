"""The audit trail: filtering it, and taking it away."""

from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone

from a2a.dashboard import exports
from a2a.dashboard.visits import LOOK, Visit, signed_in
from access.models import Agent
from audit.actions import Action
from audit.seals import sealing, verification
from core.paging import CursorPage
from core.refusals import Refusal
from core.scopes import acting_as
from oversight import audit_search


@signed_in(LOOK)
def listing(visit: Visit) -> HttpResponse:
    wanted, problem = _wanted(visit), None
    try:
        found = audit_search.page(visit.actor, wanted, visit.cursor())
    except Refusal as refusal:
        found, problem = CursorPage([], None), refusal
    with acting_as(visit.actor):
        about = Agent.objects.in_bulk({entry.agent_id for entry in found.rows if entry.agent_id})
    return visit.page(
        "audit",
        problem,
        found=found,
        rows=[(entry, entry.agent_id and about.get(entry.agent_id)) for entry in found.rows],
        wanted=wanted,
        is_filtered=any(wanted.values()),
        actions=sorted(Action),
        verification=verification.last_verification(),
        seal=sealing.newest(),
    )


@signed_in(["GET"])
def export(visit: Visit, ending: str) -> HttpResponseBase:
    media_type, write = exports.FORMATS[ending]
    batches = audit_search.export(visit.actor, _wanted(visit), ending)
    name = f"audit-{timezone.now():%Y%m%d-%H%M%S}.{ending}"
    return exports.download(write(batches), media_type, name)


def _wanted(visit: Visit) -> dict[str, str]:
    return {name: visit.typed(name) for name in audit_search.FIELDS}
