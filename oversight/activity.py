"""Messages and refusals over time, and who talks to whom. sql/20_activity.sql does the counting."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from access.models import Agent
from core import db
from core.actors import Actor
from core.scopes import acting_as, system_scope

# An entry gets its time before it commits, so the roll-up leaves the newest ones for later.
ROLL_UP_DELAY = timedelta(seconds=30)
MAX_PAIRS = 8


class Span(NamedTuple):
    """A chart's period: `steps` bars of one `step` each, added up from counts of one `grain`."""

    label: str
    unit: str
    grain: str
    step: timedelta
    steps: int

    def starts(self) -> list[datetime]:
        """Return the start of each step. The last step is the one that is under way."""
        now = timezone.now()
        latest = now - (now - datetime.fromtimestamp(0, UTC)) % self.step
        return [latest - self.step * back for back in reversed(range(self.steps))]


SPANS = {
    "hour": Span("Hour", "a minute", "minute", timedelta(minutes=1), 60),
    "day": Span("Day", "an hour", "hour", timedelta(hours=1), 24),
    "week": Span("Week", "six hours", "hour", timedelta(hours=6), 28),
}


@dataclass(frozen=True, slots=True)
class Pair:
    """Two agents, with the messages that `one`, the busier, sent to and got from `other`."""

    one: Agent
    other: Agent
    sent: int
    received: int


class RefusalTotal(NamedTuple):
    agent_id: UUID
    code: str
    number: int
    last_at: datetime


@dataclass(frozen=True, slots=True)
class Activity:
    messages: dict[datetime, int]
    refusals: dict[datetime, int]
    codes: list[tuple[str, int]]  # the commonest first
    pairs: list[Pair]  # the busiest first


def during(actor: Actor, span: Span) -> Activity:
    starts = span.starts()
    with acting_as(actor):
        sent = db.call_rows("messages_since", starts[0], span.grain, span.step)
        refused = db.call_rows("refusals_since", starts[0], span.grain, span.step)
        pairs = _pairs([row for row in sent if row["start"] is None])
    codes: Counter[str] = Counter()
    for row in refused:
        if row["start"] is None:
            codes[row["code"]] += row["count"]
    messages, refusals = ({row["start"]: row["count"] for row in rows} for rows in (sent, refused))
    return Activity(
        {start: messages.get(start, 0) for start in starts},
        {start: refusals.get(start, 0) for start in starts},
        codes.most_common(),
        pairs,
    )


def refusals_of_the_last_hour() -> list[RefusalTotal]:
    """Return a total for each agent and code. The caller must have entered a scope."""
    span = SPANS["hour"]
    rows = db.call_rows("refusals_since", span.starts()[0], span.grain, span.step)
    totals = (row for row in rows if row["start"] is None)
    return [RefusalTotal(row["agent_id"], row["code"], row["count"], row["last"]) for row in totals]


def roll_up() -> None:
    with system_scope():
        db.call("roll_up", timezone.now() - ROLL_UP_DELAY)


def _pairs(totals: list[db.Row]) -> list[Pair]:
    one_way: Counter[tuple[UUID, UUID]] = Counter()
    both_ways: Counter[frozenset[UUID]] = Counter()
    for row in totals:
        sender, number = row["sender_id"], row["count"]
        for party in row["party_ids"]:
            if party != sender:
                one_way[sender, party] += number
                both_ways[frozenset([sender, party])] += number
    busiest = [sorted(pair) for pair, _ in both_ways.most_common(MAX_PAIRS)]
    agents = Agent.objects.in_bulk({each for pair in busiest for each in pair})
    ordered = [(a, b) if one_way[a, b] >= one_way[b, a] else (b, a) for a, b in busiest]
    return [Pair(agents[a], agents[b], one_way[a, b], one_way[b, a]) for a, b in ordered]
