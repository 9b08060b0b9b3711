"""Suspending, resuming and retiring an agent, which its operators do.

There are three kinds of suspension. A pause is made and lifted for all of an operator's agents at
once. A suspension of one agent is lifted only by resuming that agent. Either is a hold if an admin
made it, and only an admin lifts that. Lifting it brings back a member's suspension that it covered.

Each change waits for all writes under way, so that no proposal to the agent slips in unseen.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Max, Q, QuerySet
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
_EVENTS = {
    Agent.Status.SUSPENDED: EventName.AGENT_SUSPENDED,
    Agent.Status.ACTIVE: EventName.AGENT_RESUMED,
}
_SUSPENSION = ("suspended_by", "suspension_reason", "is_paused")
NAMES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Selection:
    """Some of an operator's agents, as a page shows them."""

    number: int
    first_names: list[str]
    version: str  # It grows when one of them is changed, or one is added.


def suspend(actor: Actor, reference: str, reason: str = "") -> Agent:
    """Have the agent's writes, and proposals to it, refused. Its contracts stay open.

    This also turns a pause into a suspension of its own, and either into an admin's hold.
    """
    with _changing(actor, reference, Agent.Status.SUSPENDED) as agent:
        is_a_members = agent.status == Agent.Status.SUSPENDED and not agent.is_held_by_admin
        covered = {name: getattr(agent, name) for name in _SUSPENSION}
        _set_status(actor, [agent], Agent.Status.SUSPENDED, reason)
        if actor.is_admin and is_a_members:
            agent.held_suspension = covered
            agent.save(update_fields=["held_suspension"])
    return agent


def resume(actor: Actor, reference: str, reason: str = "", version: str | None = None) -> Agent:
    """End a suspension. `version` is the agent's, as the person's page had it."""
    with _changing(actor, reference, Agent.Status.ACTIVE) as agent:
        _require_version([agent], version)
        if agent.held_suspension:
            _lift_hold(actor, agent, reason)
        else:
            _set_status(actor, [agent], Agent.Status.ACTIVE, reason)
    return agent


def after_resuming(agent: Agent) -> str:
    """Say what `resume` has done."""
    if agent.status == Agent.Status.ACTIVE:
        return f"{agent.name} is active again."
    state = "paused" if agent.is_paused else "suspended"
    return f"The hold is lifted. {agent.name} stays {state}, as {agent.suspended_by} left it."


def pause_own(actor: Actor, reason: str = "") -> list[Agent]:
    """Suspend every active agent of the operator's teams, all or none."""
    with writing_exclusively(actor):
        found = _locked(pausable(actor))
        _set_status(actor, found, Agent.Status.SUSPENDED, reason, all_at_once=True)
    return found


def resume_own(actor: Actor, reason: str = "", version: str | None = None) -> list[Agent]:
    """Lift what `pause_own` did. `version` is that of the `Selection` that the person saw."""
    with writing_exclusively(actor):
        found = _locked(paused(actor))
        _require_version(found, version)
        _set_status(actor, found, Agent.Status.ACTIVE, reason, all_at_once=True)
    return found


def pausable(actor: Actor) -> QuerySet[Agent]:
    return agents.of_own_teams(actor).filter(status=Agent.Status.ACTIVE)


def paused(actor: Actor) -> QuerySet[Agent]:
    """Select the operator's agents that `resume_own` resumes."""
    found = agents.of_own_teams(actor).filter(status=Agent.Status.SUSPENDED, is_paused=True)
    return found if actor.is_admin else found.filter(is_held_by_admin=False)


def staying_suspended(actor: Actor) -> QuerySet[Agent]:
    """Select the operator's agents that `resume_own` leaves suspended."""
    found = agents.of_own_teams(actor).filter(status=Agent.Status.SUSPENDED)
    return found.exclude(id__in=paused(actor))


def describe(actor: Actor, chosen: QuerySet[Agent]) -> Selection:
    with acting_as(actor):
        # The version is read first, so that it cannot cover a change that the names leave out.
        found = chosen.aggregate(number=Count("id"), changed=Max("updated_at"))
        names = list(chosen.order_by("name").values_list("name", flat=True)[:NAMES_SHOWN])
    return Selection(
        found["number"], names, stored_time(found["changed"]) if found["number"] else ""
    )


def objection(actor: Actor, agent: Agent, status: Agent.Status) -> Refusal | None:
    """Return why this person cannot give an unretired agent this status now, or None."""
    is_out_of_reach = agent.is_held_by_admin and not actor.is_admin
    if status == Agent.Status.ACTIVE and is_out_of_reach:
        message = f"An admin suspended {agent.name}, so only an admin can resume it."
        return Refusal(Code.FORBIDDEN, message)
    adds_hold = actor.is_admin and not agent.is_held_by_admin
    is_stricter = adds_hold or (agent.is_paused and not is_out_of_reach)
    if agent.status == status and not (status == Agent.Status.SUSPENDED and is_stricter):
        return Refusal(Code.INVALID_STATE, f"{agent.name} is already {status}.")
    return None


def require_possible(actor: Actor, agent: Agent, status: Agent.Status) -> Agent:
    if refusal := objection(actor, agents.require_not_retired(agent), status):
        raise refusal
    return agent


def retire(actor: Actor, reference: str, reason: str = "") -> Agent:
    """End an agent's credentials, contracts, approvals and webhooks. Its history and name stay."""
    with _changing(actor, reference, Agent.Status.RETIRED) as agent:
        _set_status(actor, [agent], Agent.Status.RETIRED, reason)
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
def _changing(actor: Actor, reference: str, status: Agent.Status) -> Iterator[Agent]:
    with writing_exclusively(actor):
        agent = agents.lock_unretired(actor, agents.managed(actor, reference))
        yield require_possible(actor, agent, status)


def _locked(chosen: QuerySet[Agent]) -> list[Agent]:
    found = list(chosen.order_by("name"))
    locks.agents(*(agent.id for agent in found))
    return found


def _set_status(
    actor: Actor,
    locked: list[Agent],
    status: Agent.Status,
    reason: str,
    *,
    all_at_once: bool = False,
) -> None:
    """Change and record the status, and tell of a suspension that begins or ends."""
    given = REASON.read({"reason": reason} if reason else {})
    is_suspended = status == Agent.Status.SUSPENDED
    columns = {
        "status": status,
        "suspended_by": actor.name if is_suspended else None,
        "suspension_reason": given.get("reason") if is_suspended else None,
        "is_held_by_admin": is_suspended and actor.is_admin,
        "is_paused": is_suspended and all_at_once,
        "held_suspension": None,
        "updated_at": timezone.now(),
    }
    Agent.objects.filter(id__in=[agent.id for agent in locked]).update(**columns)
    changed = [agent for agent in locked if agent.status != status]
    details = {**given, "all_at_once": True} if all_at_once else given
    for agent in locked:
        for name, value in columns.items():
            setattr(agent, name, value)
        trail.record(actor, _ACTIONS[status], agent_id=agent.id, **details)
    if changed and status in _EVENTS:
        _tell_their_parties(actor, changed, _EVENTS[status])


def _lift_hold(actor: Actor, agent: Agent, reason: str) -> None:
    given = REASON.read({"reason": reason} if reason else {})
    restored = {"is_held_by_admin": False, "held_suspension": None, "updated_at": timezone.now()}
    Agent.objects.filter(id=agent.id).update(**agent.held_suspension or {}, **restored)
    agent.refresh_from_db()
    trail.record(actor, Action.AGENT_HOLD_LIFTED, agent_id=agent.id, **given)


def _require_version(suspended: list[Agent], version: str | None) -> None:
    newest = max(suspended, key=lambda agent: agent.updated_at, default=None)
    if version is not None and newest and newest.version > version:
        raise Refusal(
            Code.INVALID_STATE,
            f"{newest.name} was suspended or changed after you opened this page, so nothing was "
            "resumed. Look at it again first.",
        )


def _open_contracts(*parties: Agent) -> QuerySet[Contract]:
    return Contract.objects.filter(OPEN, participants__agent__in=parties)


def _tell_their_parties(actor: Actor, changed: list[Agent], event: EventName) -> None:
    peers: defaultdict[UUID, set[UUID]] = defaultdict(set)
    for parties in _open_contracts(*changed).filter(IN_FORCE).values_list("party_ids", flat=True):
        for party in parties:
            peers[party].update(parties)
    # Each event goes to other feeds, so all their locks are taken first, in their order.
    locks.feeds({agent.id for agent in changed}.union(peers))
    for agent in changed:
        recipients = {agent.id, *peers[agent.id]}
        feed.publish(actor, event, to=recipients, agent=agent.name, agent_id=str(agent.id))
