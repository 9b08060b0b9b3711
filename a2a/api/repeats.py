"""Repeated writes: which requests share an idempotency key, and how a large answer is remade."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from a2a.api import job_outputs, outputs
from access import agents
from access.names import normalize
from contracts import approvals, queries
from contracts.jobs import trees
from core.actors import Actor
from core.refusals import Refusal
from webhooks.delivery import deliveries

MAX_KEPT_BYTES = 2048  # Of a longer answer only the id is kept, if it can be read again.


def normalized(actor: Actor, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return a path's arguments in a form that is the same however they name the same things."""
    spelled = dict(arguments)
    if "token_id" in spelled:
        spelled["token_id"] = normalize(spelled["token_id"])
    if spelled.get("agent", agents.SELF) != agents.SELF:
        with suppress(Refusal):  # The write refuses an unknown agent, after its other checks.
            agent_id = agents.get(actor, spelled["agent"]).id
            spelled["agent"] = agents.SELF if agent_id == actor.id else agent_id
    return spelled


# For each kind of answer that can be large, this says how to read one again by its id.
READERS: dict[type[outputs.Output], Callable[[Actor, UUID], dict[str, Any]]] = {
    outputs.OwnProfile: lambda actor, id: outputs.profile(actor, agents.get(actor, str(id))),
    outputs.Registered: lambda actor, id: outputs.Registered.of(agents.get(actor, str(id))),
    outputs.Contract: lambda actor, id: outputs.Contract.of(queries.contract(actor, id)),
    job_outputs.Job: lambda actor, id: job_outputs.job(trees.get(actor, id)),
    outputs.Approval: lambda actor, id: outputs.Approval.of(approvals.get(actor, id)),
    outputs.Delivery: lambda actor, id: outputs.Delivery.of(deliveries.get(actor, agents.SELF, id)),
}
