"""Choosing the tasks that a job's page draws, so that their number is bounded.

Tasks are named by their place in the tree's order. Each run of those left out becomes one fold.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import nlargest
from itertools import chain, islice, zip_longest
from uuid import UUID

from contracts.jobs.trees import Node
from contracts.models import OPEN_TASK_STATES

MAX_TASKS = 30
MAX_ANCESTORS = 7  # that are drawn above a chosen task
MAX_PER_REASON = 8
FAILED_STATES = ("failed", "rejected")

Period = tuple[float, float]  # a start and an end, in seconds since the first task was opened


@dataclass(frozen=True, slots=True)
class TaskLine:
    level: int  # This counts the drawn tasks above it.
    node: Node
    period: Period
    own_periods: list[Period]  # In these, none of the tasks that it delegated was open.
    is_slowest: bool
    is_beneath_parent: bool  # Otherwise its parent is folded away, or is another team's.


@dataclass(frozen=True, slots=True)
class Fold:
    level: int
    first_id: UUID
    period: Period
    count: int
    states: list[tuple[str, int]]  # how many are in each, the most common first


@dataclass(frozen=True, slots=True)
class Outline:
    lines: list[TaskLine | Fold]
    seconds: float
    # For a page that lists tasks in order, these are the first tasks of its neighbours.
    earlier_id: UUID | None = None
    later_id: UUID | None = None


class Outliner:
    def __init__(self, nodes: Sequence[Node], now: datetime) -> None:
        self._nodes = nodes
        self._places: dict[UUID | None, int] = {each.task.id: n for n, each in enumerate(nodes)}
        self._above = [self._places.get(each.ancestor_id) for each in nodes]
        self._children: dict[int, list[int]] = {}
        for place, above in enumerate(self._above):
            if above is not None:
                self._children.setdefault(above, []).append(place)
        tasks = [each.task for each in nodes]
        start = min((each.created_at for each in tasks), default=now)
        self._states = [each.state for each in tasks]
        self._periods = [
            ((each.created_at - start).total_seconds(), (end - start).total_seconds())
            for each in tasks
            for end in [max(each.ended_at or now, each.created_at)]
        ]
        self._own_seconds = [end - begin for begin, end in self._periods]
        for parent in {*self._children, *(n for n, each in enumerate(nodes) if each.hidden.tasks)}:
            self._own_seconds[parent] = sum(b - a for a, b in self._own_periods(parent))

    def notable(self, wanted_ids: Iterable[UUID | None]) -> Outline:
        """Outline the whole job by the wanted tasks, and those that wait, failed or are slow."""
        places = range(len(self._nodes))
        open_ones = [n for n in places if self._states[n] in OPEN_TASK_STATES]
        failed = [n for n in places if self._states[n] in FAILED_STATES]
        reasons = (
            [n for n in open_ones if self._nodes[n].task.awaits_owner],
            # The deepest failure is the likeliest cause of those above it.
            nlargest(MAX_PER_REASON, failed, key=lambda n: self._nodes[n].task.depth),
            nlargest(MAX_PER_REASON // 2, places, key=self._own_seconds.__getitem__),
            [n for n in open_ones if self._states[n] != "working"],
            nlargest(MAX_PER_REASON, open_ones, key=self._own_seconds.__getitem__),
        )
        in_turn = chain.from_iterable(islice(zip_longest(*reasons), MAX_PER_REASON))
        wanted = [self._places[each] for each in wanted_ids if each in self._places]
        # The first of each reason has its place before any ancestor takes one.
        firsts = dict.fromkeys([0, *wanted, *(each[0] for each in reasons if each)])
        chosen = set(islice(firsts, MAX_TASKS))
        for place in chain(wanted, in_turn):
            if place is None:
                continue
            if len(with_path := chosen.union(self._path(place))) <= MAX_TASKS:
                chosen = with_path
            elif len(chosen) < MAX_TASKS:
                chosen.add(place)
        # The upper levels fill the rest, since they show how the work was divided.
        rest = sorted(
            (n for n in places if n not in chosen), key=lambda n: self._nodes[n].task.depth
        )
        return self._outline(chosen.union(rest[: MAX_TASKS - len(chosen)]))

    def in_order(self, first_id: UUID) -> Outline:
        """Outline the tasks from this one on, beneath its ancestors."""
        first, count = self._places.get(first_id, 0), len(self._nodes)
        end = min(first + MAX_TASKS, count)
        return self._outline(
            {*self._path(first), *range(first, end)},
            self._nodes[max(first - MAX_TASKS, 0)].task.id if first else None,
            self._nodes[end].task.id if end < count else None,
        )

    def _outline(self, chosen: set[int], *neighbours: UUID | None) -> Outline:
        levels: list[int] = []
        for above in self._above:
            levels.append(0 if above is None else levels[above] + (above in chosen))
        slowest, lines, start = self._slowest(), list[TaskLine | Fold](), 0
        for place in [*sorted(chosen), len(self._nodes)]:
            if start < place:
                lines.append(self._fold(start, place, min(levels[start:place])))
            if place in chosen:
                node, periods = self._nodes[place], (self._periods[place], self._own_periods(place))
                has_parent = (
                    self._above[place] in chosen and node.ancestor_id == node.task.parent_id
                )
                lines.append(TaskLine(levels[place], node, *periods, place == slowest, has_parent))
            start = place + 1
        return Outline(lines, max((end for _, end in self._periods), default=0), *neighbours)

    def _fold(self, start: int, end: int, level: int) -> Fold:
        begins, ends = zip(*self._periods[start:end], strict=True)
        states = Counter(self._states[start:end]).most_common()
        period = min(begins), max(ends)
        return Fold(level, self._nodes[start].task.id, period, end - start, states)

    def _slowest(self) -> int | None:
        """Return the task that took longest by itself, if it stands out from the usual one."""
        if len(seconds := sorted(self._own_seconds)) < 3:
            return None
        stands_out = seconds[-1] >= max(1, 1.5 * seconds[len(seconds) // 2])
        return self._own_seconds.index(seconds[-1]) if stands_out else None

    def _path(self, start: int) -> Iterator[int]:
        place: int | None = start
        for _ in range(MAX_ANCESTORS + 1):
            if place is None:
                return
            yield place
            place = self._above[place]

    def _own_periods(self, place: int) -> list[Period]:
        if self._nodes[place].hidden.tasks:
            # The reader is not told when other teams' tasks ran, so this may have waited all along.
            return []
        (start, end), found = self._periods[place], []
        for opened, ended in sorted(self._periods[n] for n in self._children.get(place, ())):
            if start < min(opened, end):
                found.append((start, min(opened, end)))
            start = max(start, ended)
        return [*found, (start, end)] if start < end else found
