"""The first page: what needs a person, then what the agents are doing."""

from itertools import groupby

from django.http import HttpResponse

from a2a.dashboard.charts import Chart
from a2a.dashboard.visits import LOOK, Visit, signed_in
from access import agents
from contracts import kill_switch
from core.scopes import acting_as
from oversight import activity

SHOWN_OF_A_KIND = 4


@signed_in(LOOK)
def home(visit: Visit) -> HttpResponse:
    chosen = visit.typed("span") if visit.typed("span") in activity.SPANS else "day"
    span = activity.SPANS[chosen]
    seen = activity.during(visit.actor, span)
    kinds = [list(same) for _, same in groupby(visit.concerns, lambda concern: concern.kind)]
    with acting_as(visit.actor):
        agent_count = agents.in_view(visit.actor).exclude(status="retired").count()
    return visit.live_page(
        "overview",
        groups=[(same[:SHOWN_OF_A_KIND], same[SHOWN_OF_A_KIND:]) for same in kinds],
        agent_count=agent_count,
        open_contracts=kill_switch.open_contracts(visit.actor),
        spans=activity.SPANS,
        span=span,
        messages=Chart.of(seen.messages, span),
        refusals=Chart.of(seen.refusals, span),
        codes=seen.codes[:4],
        pairs=seen.pairs,
        busiest=max((pair.sent + pair.received for pair in seen.pairs), default=0),
    )


@signed_in(LOOK)
def pulse(visit: Visit) -> HttpResponse:
    """The banner and the count, for pages that have nothing else to refresh."""
    return visit.page("poll")
