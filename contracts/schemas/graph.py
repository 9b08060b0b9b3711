"""A JSON Schema as a graph, with its references followed. Nothing is ever fetched."""

from dataclasses import dataclass, field
from typing import Any

from jsonschema_specifications import REGISTRY as METASCHEMAS
from referencing import Specification
from referencing.exceptions import NoSuchResource, Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from contracts.schemas.keywords import Target, invalid, subschemas
from core.refusals import quoted

MAX_DEPTH = 256


@dataclass(eq=False)
class Node:
    """One subschema, with those that it applies to the same value and to what is inside it."""

    same: list["Node"] = field(default_factory=list)
    inner: list["Node"] = field(default_factory=list)


def refuse_unbounded(schema: dict[str, Any], max_nodes: int) -> None:
    """Refuse references that lead nowhere, loop without going into the data, or expand too far."""
    try:
        nodes = _nodes(schema)
    except (NoSuchResource, ValueError, TypeError, AttributeError):
        # `referencing` expects a valid schema, which this one has not been shown to be yet.
        raise invalid("has a malformed id, anchor, reference or subschema.") from None
    loop_free: set[Node] = set()
    for node in nodes:
        _refuse_loop(node, set(), loop_free)
    if _expanded_size(nodes[0], set(), set(), max_nodes) > max_nodes:
        raise invalid(f"has more than the limit of {max_nodes} nodes, references expanded.")


def _nodes(root: dict[str, Any]) -> list[Node]:
    """Return every subschema, the root first. A dynamic reference leads to its static target."""
    nodes: dict[int, Node] = {}
    pending: list[tuple[Node, dict[str, Any], Any, Specification[Any]]] = []

    def node_of(schema: Any, resolver: Any, draft: Specification[Any]) -> Node:
        if id(schema) not in nodes:
            nodes[id(schema)] = Node()
            if isinstance(schema, dict):
                pending.append((nodes[id(schema)], schema, resolver, _draft(schema, draft)))
        return nodes[id(schema)]

    resource = _draft(root, DRAFT202012).create_resource(root)
    base = resource.id() or ""
    node_of(root, METASCHEMAS.with_resource(base, resource).crawl().resolver(base), DRAFT202012)
    while pending:
        node, schema, resolver, draft = pending.pop()
        for _, target, subschema in subschemas(schema):
            within = resolver
            if isinstance(subschema, dict):
                within = resolver.in_subresource(
                    _draft(subschema, draft).create_resource(subschema)
                )
            child = node_of(subschema, within, draft)
            if target is not Target.NOTHING:
                (node.same if target is Target.SAME else node.inner).append(child)
        for word in ("$ref", "$dynamicRef", "$recursiveRef"):
            if isinstance(reference := schema.get(word), str):
                found = _lookup(resolver, reference)
                node.same.append(node_of(found.contents, found.resolver, draft))
    return list(nodes.values())


def _lookup(resolver: Any, reference: str) -> Any:
    try:
        return resolver.lookup(reference)
    except Unresolvable:
        raise invalid(
            f"refers to {quoted(reference)}, which is not in it. References are never fetched: "
            'put the target under "$defs".'
        ) from None


def _draft(schema: dict[str, Any], otherwise: Specification[Any]) -> Specification[Any]:
    """Return the draft that a subschema names, with `http` and `https` taken alike."""
    named = schema.get("$schema")
    if not isinstance(named, str):
        return otherwise
    rest = named.partition("://")[2]
    return specification_with(f"https://{rest}", specification_with(f"http://{rest}", otherwise))


def _refuse_loop(node: Node, path: set[Node], loop_free: set[Node]) -> None:
    if node in path:
        raise invalid("has references that loop without going into the data.")
    if node not in loop_free:
        _enter(node, path)
        for step in node.same:
            _refuse_loop(step, path, loop_free)
        path.remove(node)
        loop_free.add(node)


def _expanded_size(node: Node, path: set[Node], recursive: set[Node], room: int) -> int:
    """Count the nodes with references expanded, stopping past `room`.

    A node that contains itself is expanded once, or a few models that refer to each other would
    be counted in every order.
    """
    size = 1
    if node in path:
        recursive.add(node)
    elif node not in recursive:
        _enter(node, path)
        for step in [*node.same, *node.inner]:
            if size > room:
                break
            size += _expanded_size(step, path, recursive, room - size)
        path.remove(node)
    return size


def _enter(node: Node, path: set[Node]) -> None:
    if len(path) >= MAX_DEPTH:
        raise invalid(f"nests more than {MAX_DEPTH} deep once references are followed.")
    path.add(node)
