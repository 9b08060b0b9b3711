"""What is left of an agent's hourly limits and capacity, as the agent is shown it."""

from dataclasses import dataclass

from access import rate_limits
from access.models import Agent
from contracts import capacity
from core.actors import Actor
from core.scopes import acting_as


@dataclass(frozen=True, slots=True)
class Remaining:
    """A limit and what is left of it. Both are None where there is no limit."""

    limit: int | None
    remaining: int | None


def of_agent(actor: Actor) -> tuple[Agent, dict[str, Remaining]]:
    """Return the caller, with its hourly limits and its capacity."""
    with acting_as(actor):
        agent = Agent.objects.get(id=actor.own_id)
        hourly = {
            meter.value: _remaining(agent.limit(meter), rate_limits.used_this_hour(agent.id, meter))
            for meter in rate_limits.Meter
        }
        limit = agent.limit("max_contracts")
        contracts = (
            _remaining(limit, capacity.use_of(agent).busy) if limit else Remaining(None, None)
        )
    return agent, {**hourly, "contracts": contracts}


def _remaining(limit: int, used: int) -> Remaining:
    return Remaining(limit, max(limit - used, 0))
