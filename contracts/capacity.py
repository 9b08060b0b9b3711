"""How many open contracts an agent may be in. Only its own proposals and acceptances add one.

A contract for a delegated task takes no room, so that a busy agent can always delegate.
"""

from uuid import UUID

from django.db.models import Count, QuerySet

from access.models import Agent
from contracts import implied_contracts
from contracts.models import IN_FORCE, Contract, Participant
from core.actors import Actor
from core.refusals import Code, Refusal


def in_use(agent: Agent) -> int:
    return _counted(participants__agent=agent).count()


def in_use_by_agent() -> dict[UUID, int]:
    """Count the contracts in use for every agent whose contracts the scope can see."""
    return dict(_counted().values_list("participants__agent_id").annotate(Count("id")))


def require_room(actor: Actor, agent: Agent, wanted: Contract) -> None:
    """Refuse if the agent has no room for one more, once its idle implied contracts are closed.

    Call this inside the agent's `writing_as`, whose lock keeps the count true until the commit.
    """
    limit = agent.limit("max_contracts")
    excess = in_use(agent) - limit + 1 if limit and not wanted.ends_with_task_id else 0
    if excess > 0 and not implied_contracts.close_idle(
        actor, _counted(participants__agent=agent), excess, wanted
    ):
        raise Refusal(
            Code.MAX_CONTRACTS_REACHED,
            f"{agent.name} is at its limit of {limit} open contracts. "
            "Close, cancel or reject one first.",
        )


def _counted(**participant: Agent) -> QuerySet[Contract]:
    # The conditions share one `filter`, so that Django applies them to the same participant.
    accepted = Participant.Answer.ACCEPTED
    counted = Contract.objects.filter(IN_FORCE, ends_with_task_id=None)
    return counted.filter(participants__status=accepted, **participant)
