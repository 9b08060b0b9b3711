"""Repeated writes: which requests share an idempotency key, and how a large answer is remade."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast
from uuid import UUID

from a2a.api import shapes
from a2a.http.replies import Reply
from access import agents
from access.names import tidy
from contracts import approvals, queries
from core.actors import Actor
from core.refusals import Refusal
from webhooks.delivery import deliveries

LARGEST_KEPT_ANSWER = 2048  # Of a longer answer only the id is kept, if it can be read again.


def scope(operation: str, arguments: Mapping[str, Any]) -> str:
    """An idempotency key holds for one operation on the things that the path names."""
    return f"{operation} {' '.join(map(str, arguments.values()))}"


def in_one_spelling(actor: Actor, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A path's arguments, the same for every way of naming the same things."""
    spelled = dict(arguments)
    if "token_id" in spelled:
        spelled["token_id"] = tidy(spelled["token_id"])
    if spelled.get("agent", agents.SELF) != agents.SELF:
        with suppress(Refusal):  # the write itself refuses an unknown agent, after its other checks
            agent_id = agents.get(actor, spelled["agent"]).id
            spelled["agent"] = agents.SELF if agent_id == actor.id else agent_id
    return spelled


def to_keep(reply: Reply, shape: Any) -> bytes:
    body = cast(bytes, reply.body)  # No write's answer is streamed.
    is_large = shape in READERS and len(body) > LARGEST_KEPT_ANSWER
    return str(reply.resource_id).encode() if is_large else body


def answer_again(actor: Actor, kept: bytes, shape: Any) -> dict[str, Any] | bytes:
    return kept if kept.startswith(b"{") else READERS[shape](actor, UUID(kept.decode()))


# For each shape that can be large, how to read an answer again from its id.
READERS: dict[type[shapes.Shape], Callable[[Actor, UUID], dict[str, Any]]] = {
    shapes.OwnProfile: lambda actor, id: shapes.profile(actor, agents.get(actor, str(id))),
    shapes.Registered: lambda actor, id: shapes.Registered.of(agents.get(actor, str(id))),
    shapes.Contract: lambda actor, id: shapes.Contract.of(queries.contract(actor, id)),
    shapes.Approval: lambda actor, id: shapes.Approval.of(approvals.get(actor, id)),
    shapes.Delivery: lambda actor, id: shapes.Delivery.of(deliveries.get(actor, agents.SELF, id)),
}
