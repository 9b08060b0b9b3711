"""A JSON Schema as a graph, with its references followed. Nothing is ever fetched."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from jsonschema_specifications import REGISTRY as METASCHEMAS
from referencing import Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from contracts.schemas.keywords import Target, invalid, subschemas
from core.refusals import quoted

# Both keep the validator, which recurses, well within a thread's stack.
LONGEST_CHAIN = 32  # subschemas and references on one value, each inside the last
DEEPEST_EXPANSION = 256

_REPEAT = re.compile(r"\{(?:[0-9]+,)?([0-9]{1,9}),?\}")


@dataclass(eq=False)
class Node:
    """One subschema. `per_value` and `per_byte` are its own share of the work of a check."""

    per_value: int = 1
    per_byte: int = 1
    patterns: int = 0
    same: list["Node"] = field(default_factory=list)
    inner: list[tuple[Target, str | int, "Node"]] = field(default_factory=list)
    # `unevaluated…` makes the validator go through `same` a second time.
    passes: int = 1


@dataclass(frozen=True)
class Graph:
    root: Node
    nodes: list[Node]  # each after all that it leads to on the same value


def build(schema: dict[str, Any]) -> Graph:
    """Refuses a reference that leads nowhere, and one that loops without going into the data."""
    builder = _Builder()
    root = builder.add_all(schema)
    lengths: dict[Node, int] = {}
    for node in builder.nodes.values():
        _chain_length(node, lengths, [])
    return Graph(root, list(lengths))


def expanded_size(graph: Graph, limit: int) -> int:
    """How many nodes the schema has with each reference written out, and recursion cut short."""
    count = 0
    path: set[Node] = set()

    def visit(node: Node) -> None:
        nonlocal count
        count += 1
        if count > limit or node in path:
            return
        if len(path) >= DEEPEST_EXPANSION:
            raise invalid(f"nests more than {DEEPEST_EXPANSION} deep once references are followed.")
        path.add(node)
        for following in [*node.same, *(inner for _, _, inner in node.inner)]:
            visit(following)
        path.remove(node)

    visit(graph.root)
    return count


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self._pending: list[tuple[Node, dict[str, Any], Any, Specification[Any]]] = []
        self._anchors: dict[str, list[Node]] = defaultdict(list)
        self._dynamic: list[tuple[Node, Node, str]] = []

    def add_all(self, schema: dict[str, Any]) -> Node:
        draft = _draft(schema, DRAFT202012)
        resource = draft.create_resource(schema)
        base = resource.id() or ""
        resolver = METASCHEMAS.with_resource(base, resource).crawl().resolver(base)
        root = self._node(schema, resolver, draft)
        while self._pending:
            self._fill(*self._pending.pop())
        # A dynamic reference may lead to any anchor of its name. Where the root has that anchor,
        # it always wins.
        for node, static, name in self._dynamic:
            anchors = self._anchors[name]
            if static not in anchors:
                node.same.append(static)
            else:
                node.same.extend([root] if root in anchors else self._outermost(anchors))
        return root

    def _outermost(self, anchors: list[Node]) -> list[Node]:
        """Leave out an anchor that another one applies anyway, as a metaschema does its parts."""
        covered = {last for node in anchors for step in node.same for last in (step, *step.same)}
        return [node for node in anchors if node not in covered] or anchors

    def _node(self, schema: Any, resolver: Any, draft: Specification[Any]) -> Node:
        if id(schema) not in self.nodes:
            node = self.nodes[id(schema)] = Node()
            if isinstance(schema, dict):
                self._pending.append((node, schema, resolver, _draft(schema, draft)))
        return self.nodes[id(schema)]

    def _fill(
        self, node: Node, schema: dict[str, Any], resolver: Any, draft: Specification[Any]
    ) -> None:
        _weigh(node, schema)
        if isinstance(anchor := schema.get("$dynamicAnchor"), str):
            self._anchors[anchor].append(node)
        if schema.get("$recursiveAnchor") is True:
            self._anchors[""].append(node)

        for step, target, subschema in subschemas(schema):
            within = resolver
            if isinstance(subschema, dict):
                within = resolver.in_subresource(
                    _draft(subschema, draft).create_resource(subschema)
                )
            child = self._node(subschema, within, draft)
            if target is Target.SAME:
                node.same.append(child)
            elif target is not Target.NOTHING:
                node.inner.append((target, step[-1], child))

        for word in ("$ref", "$dynamicRef", "$recursiveRef"):
            if not isinstance(reference := schema.get(word), str):
                continue
            try:
                found = resolver.lookup(reference)
            except Unresolvable:
                raise invalid(
                    f"refers to {quoted(reference)}, which is not in it. References are never "
                    'fetched: put the target under "$defs".'
                ) from None
            static = self._node(found.contents, found.resolver, draft)
            if word == "$ref":
                node.same.append(static)
            else:
                self._dynamic.append((node, static, reference.partition("#")[2]))


def _draft(schema: dict[str, Any], otherwise: Specification[Any]) -> Specification[Any]:
    """The draft that a subschema names, with `http` and `https` taken alike."""
    named = schema.get("$schema")
    if not isinstance(named, str):
        return otherwise
    rest = named.partition("://")[2]
    return specification_with(f"https://{rest}", specification_with(f"http://{rest}", otherwise))


def _weigh(node: Node, schema: dict[str, Any]) -> None:
    for word in ("enum", "required", "properties", "dependentRequired", "dependencies"):
        if isinstance(entries := schema.get(word), list | dict):
            node.per_value += len(entries)
    by_name = schema.get("patternProperties")
    for pattern in [schema.get("pattern"), *(by_name if isinstance(by_name, dict) else ())]:
        if isinstance(pattern, str):
            node.patterns += 1
            node.per_byte += _states(pattern)
    if "unevaluatedProperties" in schema or "unevaluatedItems" in schema:
        node.passes = 2


def _states(pattern: str) -> int:
    """Matching takes linear time, times the number of states that can be alive at once."""
    counts = [int(count) for count in _REPEAT.findall(pattern)]
    if pattern.startswith("^") and len(counts) == 1 and not re.search("[*+?|]", pattern):
        return 1  # such as ^.{1,5000}$, which has one way to be at each character
    repeats = math.prod(count or 1 for count in counts) if "){" in pattern else sum(counts)
    return len(pattern) // 4 + min(repeats, 10_000)


def _chain_length(node: Node, lengths: dict[Node, int], path: list[Node]) -> int:
    if node in path:
        raise invalid("has references that loop without going into the data.")
    if node not in lengths and len(path) < LONGEST_CHAIN:
        below = [_chain_length(step, lengths, [*path, node]) for step in node.same]
        lengths[node] = 1 + max(below, default=0)
    if node not in lengths or lengths[node] > LONGEST_CHAIN:
        raise invalid(f"chains more than {LONGEST_CHAIN} references or subschemas on one value.")
    return lengths[node]
