"""How many open contracts an agent may be in. Only its own proposals and acceptances add one.

A contract for a delegated task takes no room, so that a busy agent can always delegate. An idle
implied contract gives up its room when it is needed, so it never makes an agent full.
"""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Func, IntegerField, OuterRef, QuerySet, Subquery

from access.models import Agent
from contracts import implied_contracts
from contracts.models import IN_FORCE, Contract, Participant
from core.actors import Actor
from core.refusals import Code, Refusal

_COUNTS = {
    "busy": Count("id", filter=~implied_contracts.IDLE),
    "idle": Count("id", filter=implied_contracts.IDLE),
}


class Use(NamedTuple):
    """An agent's open contracts. Only the busy ones can keep it from having another."""

    busy: int = 0
    idle: int = 0

    @property
    def total(self) -> int:
        return self.busy + self.idle


def use_of(agent: Agent) -> Use:
    return Use(**_counted(participants__agent=agent).aggregate(**_COUNTS))


def full(agents: Iterable[Agent]) -> set[UUID]:
    """Return the ids of those that would be refused another contract. Call this inside a scope."""
    limits = {agent.id: agent.limit("max_contracts") for agent in agents}
    busy = _counted(participants__agent__in=[each for each in limits if limits[each]])
    counts = busy.exclude(implied_contracts.IDLE).values_list("participants__agent_id")
    return {each for each, number in counts.annotate(Count("id")) if number >= limits[each]}


def open_by_agent(agent_ids: Iterable[UUID]) -> dict[UUID, int]:
    """Count the busy and the idle contracts together, for each of a few agents."""
    # Asked for all at once, PostgreSQL would read every open contract of the instance.
    own = _counted(participants__agent=OuterRef("id")).annotate(n=Func("id", function="count"))
    number = Subquery(own.values("n"), output_field=IntegerField())
    return dict(Agent.objects.filter(id__in=agent_ids).values_list("id", number))


def require_room(actor: Actor, agent: Agent, wanted: Contract) -> None:
    """Refuse if the agent has no room for one more, once its idle implied contracts are closed.

    Call this inside the agent's `writing_as`, whose lock keeps the count true until the commit.
    """
    limit = agent.limit("max_contracts")
    excess = use_of(agent).total - limit + 1 if limit and not wanted.ends_with_task_id else 0
    if excess > 0 and not implied_contracts.close_idle(
        actor, _counted(participants__agent=agent), excess, wanted
    ):
        raise Refusal(
            Code.MAX_CONTRACTS_REACHED,
            f"{agent.name} is at its limit of {limit} open contracts. "
            "Close, cancel or reject one first.",
        )


def _counted(**participant: object) -> QuerySet[Contract]:
    # The conditions share one `filter`, so that Django applies them to the same participant.
    accepted = Participant.Answer.ACCEPTED
    counted = Contract.objects.filter(IN_FORCE, ends_with_task_id=None)
    return counted.filter(participants__status=accepted, **participant)
