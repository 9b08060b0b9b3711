"""An agent's own view of its limits."""

from dataclasses import dataclass

from access import rate_limits
from access.models import Agent
from contracts import capacity
from core.actors import Actor
from core.scopes import acting_as


@dataclass(frozen=True, slots=True)
class Left:
    """Both are None where there is no limit."""

    limit: int | None
    remaining: int | None


def of_agent(actor: Actor) -> tuple[Agent, dict[str, Left]]:
    """The caller, with its hourly limits and its capacity."""
    with acting_as(actor):
        agent = Agent.objects.get(id=actor.own_id)
        left = {
            meter.value: Left(agent.limit(meter), rate_limits.hourly_units_left(agent, meter))
            for meter in rate_limits.Meter
        }
        most = agent.limit("max_contracts")
        room = max(most - capacity.in_use(agent), 0) if most else None
    return agent, {**left, "contracts": Left(most or None, room)}
