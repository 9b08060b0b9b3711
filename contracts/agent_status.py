"""Suspending, resuming and retiring an agent, which its operators do.

Each change waits for all writes under way, so that no proposal to the agent slips in unseen.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from access import agents
from access.models import Agent
from access.write_gate import writing_exclusively
from audit import trail
from audit.actions import Action
from contracts import approvals
from contracts.models import IN_FORCE, OPEN, CloseCause, Contract
from contracts.terms import REASON
from contracts.transitions import Move, end_all
from core import locks
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import acting_as
from core.times import stored_time
from webhooks import feed, subscriptions
from webhooks.feed import EventName
from webhooks.models import Webhook

_ACTIONS = {
    Agent.Status.SUSPENDED: Action.AGENT_SUSPENDED,
    Agent.Status.ACTIVE: Action.AGENT_RESUMED,
    Agent.Status.RETIRED: Action.AGENT_RETIRED,
}


def suspend(actor: Actor, reference: str, reason: str = "") -> Agent:
    """Have the agent's writes, and proposals to it, refused. Its contracts stay open."""
    with _changing(actor, reference, Agent.Status.SUSPENDED, reason) as agent:
        _tell_its_parties(actor, agent, EventName.AGENT_SUSPENDED)
    return agent


def resume(actor: Actor, reference: str, reason: str = "", version: str | None = None) -> Agent:
    """End a suspension. `version` is `version_of` the agent as the person's page had it."""
    with writing_exclusively(actor):
        agent = agents.managed(actor, reference)
        if agent.status == Agent.Status.SUSPENDED:
            _require_version([agent], version)
        with _changing(actor, reference, Agent.Status.ACTIVE, reason) as agent:
            _tell_its_parties(actor, agent, EventName.AGENT_RESUMED)
    return agent


def suspend_own(actor: Actor, reason: str = "") -> list[Agent]:
    """Suspend every active agent of the operator's teams, all or none."""
    return _for_own(actor, Agent.Status.ACTIVE, suspend, reason)


def resume_own(actor: Actor, reason: str = "", version: str | None = None) -> list[Agent]:
    with writing_exclusively(actor):
        _require_version(changeable_agents(actor, Agent.Status.SUSPENDED), version)
        return _for_own(actor, Agent.Status.SUSPENDED, resume, reason)


def version_of(suspended: list[Agent]) -> str:
    """Return a value that grows when one of these agents is suspended again, or one is added."""
    return max((stored_time(agent.updated_at) for agent in suspended), default="")


def changeable_agents(actor: Actor, status: Agent.Status) -> list[Agent]:
    """Return the operator's agents that have this status, if the operator may change it."""
    found = agents.of_own_teams(actor).filter(status=status).order_by("name")
    with acting_as(actor):
        return list(found if actor.is_admin else found.filter(is_held_by_admin=False))


def retire(actor: Actor, reference: str, reason: str = "") -> Agent:
    """End an agent's credentials, contracts, approvals and webhooks. Its history and name stay."""
    with _changing(actor, reference, Agent.Status.RETIRED, reason) as agent:
        agent.keys.filter(revoked_at=None).update(revoked_at=timezone.now())
        agent.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
        approvals.expire_for(agent)
        contracts = locks.rows(_open_contracts(agent).only("party_ids"))
        in_use = Q(agent=agent, is_active=True) | Q(caller=agent)
        webhooks = locks.rows(Webhook.objects.filter(in_use))
        locks.feeds([agent.id, *(party for each in contracts for party in each.party_ids)])
        ids = [contract.id for contract in contracts]
        end_all(actor, ids, Move.STOP, f"Agent {agent.name} was retired", CloseCause.RETIRED)
        subscriptions.end_all(actor, webhooks, "Its agent was retired.")
    return agent


@contextmanager
def _changing(actor: Actor, reference: str, status: Agent.Status, reason: str) -> Iterator[Agent]:
    given = REASON.read({"reason": reason} if reason else {})
    with writing_exclusively(actor):
        agent = agents.lock_unretired(actor, agents.managed(actor, reference))
        if agent.status == status:
            raise Refusal(Code.INVALID_STATE, f"{agent.name} is already {status}.")
        if status == Agent.Status.ACTIVE and agent.is_held_by_admin and not actor.is_admin:
            message = f"An admin suspended {agent.name}, so only an admin can resume it."
            raise Refusal(Code.FORBIDDEN, message)
        is_suspended = status == Agent.Status.SUSPENDED
        columns = {
            "status": status,
            "suspended_by": actor.name if is_suspended else None,
            "suspension_reason": given.get("reason") if is_suspended else None,
            "is_held_by_admin": is_suspended and actor.is_admin,
        }
        for name, value in columns.items():
            setattr(agent, name, value)
        agent.save(update_fields=[*columns, "updated_at"])
        trail.record(actor, _ACTIONS[status], agent_id=agent.id, **given)
        yield agent


def _for_own(
    actor: Actor, status: Agent.Status, change: Callable[[Actor, str, str], Agent], reason: str
) -> list[Agent]:
    with writing_exclusively(actor):
        found = changeable_agents(actor, status)
        # Each change publishes to other feeds, so all locks are taken first, in their order.
        locks.agents(*(agent.id for agent in found))
        locks.feeds(_with_their_peers(found, _open_contracts(*found)))
        return [change(actor, agent.name, reason) for agent in found]


def _require_version(suspended: list[Agent], version: str | None) -> None:
    if version is not None and version_of(suspended) > version:
        newest = max(suspended, key=lambda agent: agent.updated_at)
        raise Refusal(
            Code.INVALID_STATE,
            f"{newest.name} was suspended or changed after you opened this page, so nothing was "
            "resumed. Look at it again first.",
        )


def _open_contracts(*parties: Agent) -> QuerySet[Contract]:
    return Contract.objects.filter(OPEN, participants__agent__in=parties)


def _with_their_peers(parties: list[Agent], contracts: QuerySet[Contract]) -> set[UUID]:
    return {agent.id for agent in parties}.union(*contracts.values_list("party_ids", flat=True))


def _tell_its_parties(actor: Actor, agent: Agent, event: EventName) -> None:
    recipients = _with_their_peers([agent], _open_contracts(agent).filter(IN_FORCE))
    feed.publish(actor, event, to=recipients, agent=agent.name, agent_id=str(agent.id))
