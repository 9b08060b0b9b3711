"""Messages and refusals over time, and who talks to whom. sql/20_activity.sql does the counting."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from access import agents
from access.models import Agent
from access.write_gate import current_freeze
from contracts.models import OPEN, Contract
from core import db
from core.actors import Actor
from core.scopes import acting_as, system_scope
from oversight.models import NO_ID

# An entry gets its time before it commits, so the roll-up leaves the newest ones for later.
ROLL_UP_DELAY = timedelta(seconds=30)
MAX_PAIRS = 8
MAX_CODES = 4
MAX_SOURCES = 3  # for each code
# From this many open contracts on, a page takes the last roll-up's count if that is recent.
MANY_CONTRACTS = 200
RECENT_ROLL_UP = timedelta(minutes=3)
_SENT = "sent"


class Span(NamedTuple):
    """A chart's period, whose bars are one `unit` each. `a2a.spans` has its times."""

    name: str
    unit: str


SPANS = {
    "hour": Span("hour", "a minute"),
    "day": Span("day", "an hour"),
    "week": Span("week", "six hours"),
}


@dataclass(frozen=True, slots=True)
class Pair:
    """Two agents, with the messages that `one`, the busier, sent to and got from `other`."""

    one: Agent
    other: Agent
    sent: int
    received: int


class Source(NamedTuple):
    """An agent that was refused, in one of its contracts or outside any."""

    agent: Agent
    contract: Contract | None
    number: int


class RefusalTotal(NamedTuple):
    code: str
    number: int
    sources: list[Source]  # the most refused first


@dataclass(frozen=True, slots=True)
class Activity:
    messages: dict[datetime, int]
    refusals: dict[datetime, int]
    codes: list[RefusalTotal]  # the commonest first
    pairs: list[Pair]  # the busiest first


class Size(NamedTuple):
    agents: int
    open_contracts: int
    is_exact: bool


def during(actor: Actor, span: Span) -> Activity:
    with acting_as(actor):
        rows = db.call_rows("activity", span.name, MAX_CODES)
        rows.sort(key=lambda row: -row["count"])
        totals = [row for row in rows if row["part"] == "outcome" and row["outcome"] != _SENT]
        leaders: dict[str, list[db.Row]] = {}
        for row in rows:
            if row["part"] == "leader":
                leaders.setdefault(row["outcome"], []).append(row)
        talking = leaders.pop(_SENT, [])
        refused = [row for each in leaders.values() for row in each[:MAX_SOURCES]]
        named = {row["agent_id"] for row in refused + talking} | {r["other_id"] for r in talking}
        # NO_ID matches nothing. It keeps the number of queries the same on a quiet day.
        by_id = Agent.objects.only("name", "team_id").in_bulk({NO_ID, *named})
        contracts = Contract.objects.only("title").in_bulk(
            {NO_ID, *(row["other_id"] for row in refused)}
        )

    def sources(code: str) -> list[Source]:
        return [
            Source(by_id[row["agent_id"]], contracts.get(row["other_id"]), row["count"])
            for row in refused
            if row["outcome"] == code
        ]

    steps = sorted((row for row in rows if row["part"] == "step"), key=lambda row: row["start"])
    return Activity(
        {row["start"]: row["sent"] for row in steps},
        {row["start"]: row["count"] for row in steps},
        [RefusalTotal(r["outcome"], r["count"], sources(r["outcome"])) for r in totals[:MAX_CODES]],
        _pairs(talking, by_id),
    )


def size(actor: Actor) -> Size:
    """Count the actor's agents and their open contracts."""
    with acting_as(actor):
        own = agents.controlled_by(actor)
        living = own.exclude(status=Agent.Status.RETIRED).count()
        counted = db.call("open_contracts_counted", timezone.now() - RECENT_ROLL_UP) or 0
        # The kill switch closes them all at once, which an earlier count would belie.
        if counted >= MANY_CONTRACTS and not current_freeze():
            return Size(living, counted, is_exact=False)
        opened = Contract.objects.filter(OPEN)
        if not actor.is_admin:
            opened = opened.filter(participants__agent__in=own)
        return Size(living, opened.values("id").distinct().count(), is_exact=True)


def roll_up() -> None:
    with system_scope():
        db.call("roll_up", timezone.now() - ROLL_UP_DELAY)


def _pairs(totals: list[db.Row], by_id: dict[UUID, Agent]) -> list[Pair]:
    """Return the busiest pairs. One whose agents are both the reader's comes in twice."""
    pairs: dict[frozenset[UUID], Pair] = {}
    for row in totals:
        sides = (
            (row["sent"], by_id[row["agent_id"]]),
            (row["count"] - row["sent"], by_id[row["other_id"]]),
        )
        (sent, one), (received, other) = sorted(sides, key=lambda side: (-side[0], side[1].name))
        pairs[frozenset([one.id, other.id])] = Pair(one, other, sent, received)
    return list(pairs.values())[:MAX_PAIRS]
