"""Finding rings of agents, and the tasks that seem to go round one. This reads no database.

Where agents name no parent, it can go only by when tasks were opened and ended. So it may be wrong.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from math import inf
from typing import NamedTuple
from uuid import UUID

Pair = tuple[UUID, UUID]  # a caller, and the agent that it asks
Ring = tuple[UUID, ...]  # Each agent asks the next, and the last asks the first.

MAX_AGENTS = 8
MAX_RINGS = 200
MAX_STEPS = 50_000  # of the search for rings
MAX_CANDIDATES = 50  # that are tried as the task before another
BUSY_SECONDS = 300  # Two agents count as busy if they did other work this long before a run.


class Hop(NamedTuple):
    """A task on one pair of a ring. Times are in seconds."""

    id: UUID
    pair: Pair
    job_id: UUID | None
    parent_id: UUID | None
    state: str
    opened: float
    claimed: float  # This is infinite if it was never claimed.
    ended: float  # This is infinite while it is open.


class Rules(NamedTuple):
    rounds: int
    gap: float  # A task may follow one that ended this many seconds before.


class Finding(NamedTuple):
    hops: list[Hop]  # These are all that seem to belong to the loop, in the order of their opening.
    rounds: int


@dataclass(frozen=True, slots=True)
class _Link:
    """The end of the longest run of tasks that leads to this one."""

    hop: Hop
    before: "_Link | None"
    length: int
    spans_jobs: bool


def pairs_of(ring: Ring) -> list[Pair]:
    return list(zip(ring, (*ring[1:], ring[0]), strict=True))


def rings(counts: Mapping[Pair, int]) -> list[Ring]:
    """Return the rings that these pairs form, each starting with its lowest id.

    The search is capped, so it tries the shortest rings and the busiest pairs first.
    """
    asks: dict[UUID, list[UUID]] = defaultdict(list)
    for caller, agent in sorted(counts, key=lambda pair: -counts[pair]):
        asks[caller].append(agent)
    paths: list[Ring] = [(caller,) for caller in asks]
    found: list[Ring] = []
    for _ in range(MAX_AGENTS - 1):
        longer = (
            (*path, agent)
            for path in paths
            for agent in asks[path[-1]]
            if agent in asks and agent > path[0] and agent not in path
        )
        paths = list(islice(longer, MAX_STEPS // MAX_AGENTS))
        found += [path for path in paths if (path[-1], path[0]) in counts]
        if len(found) >= MAX_RINGS:
            break
    return found[:MAX_RINGS]


def find(ring: Ring, hops: Sequence[Hop], rules: Rules) -> Finding | None:
    """Return the tasks that went round the ring often enough, of these on the ring's pairs."""
    hops = sorted(hops, key=lambda hop: hop.opened)
    # A run within one job is no concern, because the job's budget ends it.
    links = [link for link in _links(ring, hops, rules.gap) if link.spans_jobs]
    longest = max(links, key=lambda link: link.length, default=None)
    needed = rules.rounds * len(ring)
    belonging = _in_runs(links, needed)
    if longest and belonging and len(ring) == 2:
        others = [hop for hop in hops if hop.id not in belonging]
        belonging = _in_runs(links, needed + _chance_overlaps(ring, others, longest))
    if not (longest and belonging):
        return None
    return Finding([hop for hop in hops if hop.id in belonging], longest.length // len(ring))


def _in_runs(links: Sequence[_Link], length: int) -> set[UUID]:
    """Return the ids of the tasks in all runs of this length or more."""
    ids: set[UUID] = set()
    for end in (link for link in links if link.length >= length):
        for hop in _run(end):
            if hop.id in ids:
                break
            ids.add(hop.id)
    return ids


def _links(ring: Ring, hops: Sequence[Hop], gap: float) -> Iterator[_Link]:
    """Link each task to the longest run that it can follow, so that other work hides no run."""
    pairs = pairs_of(ring)
    previous = dict(zip(pairs, (pairs[-1], *pairs[:-1]), strict=True))
    candidates: dict[Pair, list[_Link]] = {pair: [] for pair in pairs}  # The best come last.
    claiming = {hop.pair for hop in hops if hop.claimed < inf}
    by_id: dict[UUID | None, _Link] = {}
    for hop in hops:
        pair = previous[hop.pair]
        earlier = candidates[pair]
        while earlier and earlier[-1].hop.ended + gap < hop.opened:
            earlier.pop()
        if hop.parent_id:
            parent = by_id.get(hop.parent_id)
            before = parent if parent and parent.hop.pair == pair else None
        elif len(ring) > 2:
            before = earlier[-1] if earlier else None
        else:
            best = islice(reversed(earlier), MAX_CANDIDATES)
            waiting = (each for each in best if _waited(each.hop, hop, gap, pair in claiming))
            before = next(waiting, None)
        if before:
            link = _Link(hop, before, before.length + 1, before.spans_jobs or not hop.parent_id)
        else:
            link = _Link(hop, None, 1, False)
        by_id[hop.id] = link
        insort(candidates[hop.pair], link, key=lambda each: each.length)
        yield link


def _waited(outer: Hop, inner: Hop, gap: float, agent_claims: bool) -> bool:
    """Return whether `outer` can have been waiting for `inner`.

    Two agents need this stronger evidence, because any two that ask each other all day have tasks
    that follow one another.
    """
    if agent_claims and outer.claimed > inner.opened:
        return False
    if outer.state == "completed":
        return outer.ended >= inner.ended
    # An agent may open one more task before it hears that its own was cancelled.
    return outer.ended + (gap if outer.state == "cancelled" else 0) >= inner.opened


def _chance_overlaps(ring: Ring, others: Sequence[Hop], end: _Link) -> int:
    """Return how much longer a run must be where two agents also have other work for each other.

    The more tasks they have open at once, the more of those lie inside one another by chance. A
    real loop goes on growing, so it only shows later.
    """
    run = list(_run(end))
    start = run[-1].opened - BUSY_SECONDS
    last = max(hop.ended if hop.state == "completed" else hop.opened for hop in run)
    others = [h for h in others if h.state == "completed" and h.ended > start and h.opened < last]
    peaks = [_most_at_once([hop for hop in others if hop.pair == pair]) for pair in pairs_of(ring)]
    return 2 * sum(peaks) if all(peaks) else 0


def _most_at_once(hops: Sequence[Hop]) -> int:
    changes = sorted(change for hop in hops for change in ((hop.opened, 1), (hop.ended, -1)))
    return max(accumulate(step for _, step in changes), default=0)


def _run(end: _Link) -> Iterator[Hop]:
    link: _Link | None = end
    while link:
        yield link.hop
        link = link.before
