"""An upper bound on the work of checking one message against one schema.

A small recursive schema can double its work at each level of the data, and the validator cannot
be interrupted. So the work is estimated first, in units of about one byte looked at once.
"""

import heapq
from collections import Counter, defaultdict
from typing import Any

from contracts.schemas.graph import Graph, Node
from contracts.schemas.keywords import Target

VISIT = 20  # looking at one value, or reporting one fault
PLANNING = 100  # one step of this estimate itself, which runs in Python

# How many times each node applies to a value.
Uses = Counter[Node]


def per_byte_bound(graph: Graph) -> int | None:
    """Work per byte that no message can exceed. None for a recursive or very large schema."""
    total, pending = 0, [(graph.root, 1)]
    for _ in range(500):
        if not pending:
            return total
        node, times = pending.pop()
        # The smallest value, with its comma, takes two bytes.
        total += times * (node.per_byte + node.per_value * VISIT // 2)
        pending += [(step, times * node.passes) for step in node.same]
        pending += [(inner, times) for _, _, inner in node.inner]
    return None


def estimate(graph: Graph, value: Any, limit: int) -> int:
    """The work for this value. Counting stops soon after it passes `limit`."""
    counter = _Counter(graph, limit)
    counter.visit(counter.plan(Counter([graph.root])), value)
    return counter.work


class _Plan:
    """All that applies to one value, and what that passes on to its members and elements."""

    def __init__(self, uses: Uses) -> None:
        self.per_value = sum(node.per_value * times for node, times in uses.items())
        self.per_byte = sum(node.per_byte * times for node, times in uses.items())
        self.named: dict[str | int, Uses] = defaultdict(Counter)
        self.unnamed: dict[Target, Uses] = defaultdict(Counter)
        # For each name, the `additionalProperties` that do not apply because they list it.
        self.exempt: dict[str | int, Uses] = defaultdict(Counter)
        self.next: dict[object, _Plan] = {}
        for node, times in uses.items():
            others = [inner for target, _, inner in node.inner if target is Target.OTHER_MEMBERS]
            for target, name, inner in node.inner:
                if target is Target.NAMED:
                    self.named[name][inner] += times
                    self.exempt[name].update(dict.fromkeys(others, times))
                else:
                    self.unnamed[target][inner] += times

    def passed_to(self, name: str | int) -> Uses:
        named = self.named.get(name, Counter())
        if isinstance(name, int):
            return named + self.unnamed[Target.ALL_ELEMENTS]
        others = self.unnamed[Target.OTHER_MEMBERS] - self.exempt.get(name, Counter())
        return named + others + self.unnamed[Target.ALL_MEMBERS]


class _Counter:
    def __init__(self, graph: Graph, limit: int) -> None:
        self.work = 0
        self._limit = limit
        self._nodes = graph.nodes
        self._rank = {node: rank for rank, node in enumerate(graph.nodes)}
        self._plans: dict[frozenset[tuple[Node, int]], _Plan] = {}

    def plan(self, uses: Uses) -> _Plan:
        self.work += PLANNING * len(uses)
        key = frozenset(uses.items())
        if key not in self._plans:
            # From the outside in, so that a node's count is complete before it is passed on.
            waiting = [-self._rank[node] for node in uses]
            heapq.heapify(waiting)
            while waiting:
                node = self._nodes[-heapq.heappop(waiting)]
                self.work += PLANNING * (1 + len(node.same) + len(node.inner))
                for step in node.same:
                    if step not in uses:
                        heapq.heappush(waiting, -self._rank[step])
                    uses[step] += uses[node] * node.passes
            self._plans[key] = _Plan(uses)
        return self._plans[key]

    def visit(self, plan: _Plan, value: Any) -> int:
        """Add the work for this value and all within it, and give its size in bytes."""
        size = 2
        if isinstance(value, dict | list):
            members = value.items() if isinstance(value, dict) else enumerate(value)
            for name, member in members:
                if self.work > self._limit:
                    break
                kind = name if name in plan.named else type(name)
                if kind not in plan.next:
                    plan.next[kind] = self.plan(plan.passed_to(name))
                label = len(name) if isinstance(name, str) else 0
                self.work += label * plan.next[kind].per_byte
                size += label + self.visit(plan.next[kind], member)
        else:
            size += len(str(value))
        self.work += plan.per_value * VISIT + plan.per_byte * size
        return size
