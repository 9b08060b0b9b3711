"""Reading incidents, and forgetting those that are over."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import JSONField, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import JSONObject, Now
from django.utils import timezone

from access.models import Agent
from audit.actions import Action
from audit.models import Entry
from contracts.models import Contract
from core import db, locks
from core.actors import Actor
from core.refusals import Code, or_not_found
from core.scopes import acting_as, system_scope
from oversight import dismissals
from oversight.models import NO_ID, Dismissal, Incident, IncidentContract

MAX_AGE = timedelta(days=1)
# Refusals that have raised nothing are forgotten after the longest time in `a2a.incident_rule`.
UNRAISED_AGE = timedelta(hours=1)
# An incident is named after a conversation that had a refusal this shortly before its last one.
RECENT = timedelta(minutes=15)
MAX_LISTED = 10

_LASTING = Q(last_seen_at__gt=Now() - MAX_AGE) | ~Q(full_limits={})
_NOT_FOUND = "There is no such concern. It may be over, or about another team's agent."


@dataclass(frozen=True, slots=True)
class IncidentDetails:
    incident: Incident
    contracts: list[IncidentContract]  # the latest first
    contract_count: int
    # These are the latest refusals that the trail has, each with its contract if it is the agent's.
    attempts: list[tuple[Entry, Contract | None]]
    dismissal: Dismissal | None
    is_lasting: bool


def lasting() -> QuerySet[Incident]:
    """Select the incidents that are concerns, the latest first, whether dismissed or not."""
    raised = Incident.objects.filter(_LASTING, raised_at__isnull=False)
    return raised.exclude(agent__status=Agent.Status.RETIRED).order_by("-last_seen_at")


def with_names(incidents: QuerySet[Incident]) -> QuerySet[Incident]:
    """Add the `agent`, and as `main` the title and the refusals of the main conversation."""
    recent = IncidentContract.objects.filter(
        incident=OuterRef("id"), last_at__gt=OuterRef("last_seen_at") - RECENT
    )
    facts = JSONObject(title="contract__title", refusals="refusals")
    main = recent.order_by("-refusals", "-last_at").values(facts=facts)[:1]
    return incidents.select_related("agent").annotate(main=Subquery(main, output_field=JSONField()))


def details(actor: Actor, incident_id: UUID) -> IncidentDetails:
    with acting_as(actor):
        same = Incident.objects.filter(id=incident_id, raised_at__isnull=False)
        incident = or_not_found(with_names(same).first(), _NOT_FOUND)
        named = incident.contracts.select_related("contract").only(
            "incident_id", "refusals", "last_at", "turn", "contract__title", "contract__status"
        )
        entries = list(_refusals(incident).order_by("-at")[:MAX_LISTED])
        own = Contract.objects.filter(party_ids__contains=[incident.agent_id]).only("title")
        contracts = own.in_bulk({each.contract_id or NO_ID for each in entries})
        covering = dismissals.counting_for(actor).filter(
            subject_id=incident.id, version__gte=incident.last_seen_at
        )
        return IncidentDetails(
            incident,
            list(named.order_by("-last_at")[:MAX_LISTED]),
            named.count(),
            [(each, contracts.get(each.contract_id or NO_ID)) for each in entries],
            covering.last(),
            lasting().filter(id=incident.id).exists(),
        )


def prune() -> None:
    """Forget the incidents that are over, so that the next trouble is counted from its start."""
    is_quiet = Q(refused_at=[]) | Q(refused_at__0__lt=timezone.now() - UNRAISED_AGE)
    with system_scope():
        over = locks.rows(Incident.objects.filter(is_quiet).exclude(_LASTING), skip_locked=True)
        Incident.objects.filter(id__in=[each.id for each in over]).delete()
        old = Dismissal.objects.filter(dismissed_at__lt=Now() - MAX_AGE)
        old.exclude(subject_id__in=Incident.objects.values("id")).delete()


def _refusals(incident: Incident) -> QuerySet[Entry]:
    """Select the incident's entries. The trail stores only the first refusals of a flood."""
    codes = db.call("incident_codes", incident.cause, [code.value for code in Code])
    return Entry.objects.filter(
        action=Action.REQUEST_REFUSED,
        agent_id=incident.agent_id,
        at__gte=incident.began_at,
        details__code__in=codes,
    )
