"""How many open contracts an agent may be in. Only its own proposals and acceptances add one."""

from django.utils import timezone

from access.models import Agent
from contracts.models import OPEN, Contract, Participant
from core.refusals import Code, Refusal


def in_use(agent: Agent) -> int:
    return Contract.objects.filter(
        OPEN,
        expires_at__gt=timezone.now(),
        participants__agent=agent,
        participants__status=Participant.Answer.ACCEPTED,
    ).count()


def require_room(agent: Agent) -> None:
    """Call inside the agent's `writing_as`, whose lock keeps the count true until commit."""
    limit = agent.limit("max_contracts")
    if limit and in_use(agent) >= limit:
        raise Refusal(
            Code.MAX_CONTRACTS_REACHED,
            f"{agent.name} is at its limit of {limit} open contracts. Close or cancel one first.",
        )
