"""The first page: what needs a person, then what the agents are doing."""

from itertools import groupby

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.charts import Chart
from a2a.dashboard.visits import GET, PageContext, signed_in
from access import agents
from contracts import kill_switch
from core.scopes import acting_as
from oversight import activity

SHOWN_PER_KIND = 4


@signed_in(GET)
def home(page: PageContext) -> HttpResponse:
    span = activity.SPANS.get(page.read(forms.PageQuery)["span"], activity.SPANS["day"])
    counts = activity.during(page.actor, span)
    kinds = [list(same) for _, same in groupby(page.concerns, lambda concern: concern.kind)]
    with acting_as(page.actor):
        agent_count = agents.in_view(page.actor).exclude(status="retired").count()
    return page.render_live(
        "overview",
        groups=[(same[:SHOWN_PER_KIND], same[SHOWN_PER_KIND:]) for same in kinds],
        agent_count=agent_count,
        open_contracts=kill_switch.open_contracts(page.actor),
        spans=activity.SPANS,
        span=span,
        messages=Chart.of(counts.messages, span),
        refusals=Chart.of(counts.refusals, span),
        codes=counts.codes[:4],
        pairs=counts.pairs,
        busiest=max((pair.sent + pair.received for pair in counts.pairs), default=0),
    )


@signed_in(GET)
def pulse(page: PageContext) -> HttpResponse:
    """Refresh the banner and the count of concerns, for a page with no other live part."""
    return page.render("poll")
