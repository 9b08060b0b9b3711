"""The first page: what needs a person, then what the agents are doing."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.pages import GET, PageContext, signed_in
from oversight import activity, concerns

SHOWN_PER_KIND = 3
HEIGHT, STRIDE = 100, 10
MIN_HEIGHT = 2  # keeps a count of 1 visible beside a count of 1,000


class Bar(NamedTuple):
    x: int
    y: float
    height: float
    start: datetime
    number: int


class Chart:
    """Counts over time, as the bars of an SVG that is 100 units high."""

    def __init__(self, counts: Mapping[datetime, int]) -> None:
        self.total, self.peak = sum(counts.values()), max(counts.values())
        self.width = len(counts) * STRIDE
        self.bars = []
        for index, (start, number) in enumerate(counts.items()):
            height = max(round(HEIGHT * number / self.peak, 1), MIN_HEIGHT) if number else 0
            self.bars.append(Bar(index * STRIDE, round(HEIGHT - height, 1), height, start, number))


@signed_in(GET)
def home(page: PageContext) -> HttpResponse:
    span = activity.SPANS.get(page.read(forms.PageQuery)["span"], activity.SPANS["day"])
    counts = activity.during(page.actor, span)
    groups = concerns.groups(page.actor, SHOWN_PER_KIND)
    return page.render_live(
        "overview",
        groups=groups,
        concerns=sum(group.total for group in groups),
        size=activity.size(page.actor),
        spans=activity.SPANS,
        span=span,
        messages=Chart(counts.messages),
        refusals=Chart(counts.refusals),
        codes=counts.codes,
        pairs=counts.pairs,
        busiest=max((pair.sent + pair.received for pair in counts.pairs), default=0),
    )


@signed_in(GET)
def pulse(page: PageContext) -> HttpResponse:
    """Refresh the banner and the count of concerns, for a page with no other live part."""
    return page.render("poll")
