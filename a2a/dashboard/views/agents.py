"""Agents: the list, one agent's page, registering, limits, and stopping them."""

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard import forms
from a2a.dashboard.views.keys import page_of, show_link, show_secret
from a2a.dashboard.views.tokens import sample_call
from a2a.dashboard.visits import FORM, LOOK, Visit, signed_in
from a2a_comms.terminal.wording import count
from access import agents
from access.credentials import join_links, keys, tokens
from access.models import Agent
from access.operators import teams
from access.write_gate import require_admin
from contracts import agent_status
from core.scopes import acting_as
from oversight import agent_summaries, listings

CONTRACTS_SHOWN = 5
LIMITS = {
    "requests_per_minute": "Requests a minute",
    "proposals_per_hour": "Proposals an hour",
    "messages_per_hour": "Messages an hour",
    "max_contracts": "Open contracts",
}


@signed_in(LOOK)
def listing(visit: Visit) -> HttpResponse:
    troubled = {concern.agent_id for concern in visit.concerns if concern.agent_id}
    rows = agent_summaries.listing(visit.actor, troubled)
    own = [row.agent for row in rows if row.agent.team_id in visit.own_teams]
    own_states = {each.status for each in own if visit.actor.is_admin or not each.is_held_by_admin}
    return visit.live_page(
        "agents/list",
        rows=rows,
        own_states=own_states,
        has_teams=len({row.agent.team_id for row in rows}) > 1,
    )


@signed_in(LOOK)
def show(visit: Visit, name: str) -> HttpResponse:
    details = agent_summaries.details(visit.actor, name)
    wanted = listings.ContractFilter(agent=details.agent.name)
    return visit.live_page(
        "agents/show",
        details=details,
        agent=details.agent,
        gauges=[(LIMITS[gauge.name], gauge) for gauge in details.gauges],
        troubles=[each for each in visit.concerns if each.agent_id == details.agent.id],
        contracts=listings.contracts(visit.actor, wanted, most=CONTRACTS_SHOWN).rows,
        tokens=tokens.of_agent(visit.actor, name),
        base_url=tokens.base_url(details.agent.name),
        sample_call=sample_call(details.agent.name),
    )


@signed_in(FORM)
def register(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        profile = {each: visit.typed(each) for each in ("display_name", "owner", "description")}
        with acting_as(visit.actor):
            agent = agents.register_as_typed(
                visit.actor, visit.typed("name"), team=visit.typed("team") or None, **profile
            )
            if visit.typed("handover") == "link":
                return show_link(visit, agent, join_links.issue_link(visit.actor, agent.name))
            return show_secret(visit, agent, keys.issue(visit.actor, agent.name))

    return visit.form("agents/register", act, teams=teams.listing(visit.actor))


@signed_in(FORM)
def limits(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    require_admin(visit.actor, "set limits")
    # What the form showed when it was opened. A box left as it was must not undo a later change.
    shown = {
        each: forms.number(visit.typed(f"shown_{each}"))
        if f"shown_{each}" in visit.request.POST
        else getattr(agent, each)
        for each in LIMITS
    }

    def act() -> HttpResponse:
        given = {each: forms.number(visit.typed(each)) for each in shown}
        if changes := {each: value for each, value in given.items() if value != shown[each]}:
            agents.set_limits(visit.actor, name, changes)
        return visit.done("The limits are saved.", page_of(agent))

    typed = visit.request.POST or shown
    fields = [
        (each, LIMITS[each], typed.get(each), shown[each], Agent().limit(each)) for each in shown
    ]
    return visit.form("agents/limits", act, agent=agent, fields=fields)


@signed_in(FORM)
def suspend(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)

    def act() -> HttpResponse:
        agent_status.suspend(visit.actor, name, visit.typed("reason"))
        return visit.done(f"{agent.name} is suspended.", page_of(agent))

    return visit.confirm(
        act,
        heading=f"Suspend {agent.name}?",
        explanation="Its writes are refused until you resume it. Its contracts stay open.",
        reason="optional",
        button="Suspend",
        is_grave=True,
        back=page_of(agent),
    )


@signed_in(FORM)
def resume(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)

    def act() -> HttpResponse:
        agent_status.resume(visit.actor, name, visit.typed("reason"), visit.typed("version"))
        return visit.done(f"{agent.name} is active again.", page_of(agent))

    return visit.confirm(
        act,
        heading=f"Resume {agent.name}?",
        subject=agent.suspension_reason,
        explanation="It can write and be invited again.",
        reason="optional",
        version=agent_status.version_of([agent]),
        button="Resume",
        back=page_of(agent),
    )


@signed_in(FORM)
def retire(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)

    def act() -> HttpResponse:
        agent_status.retire(visit.actor, name, visit.typed("reason"))
        return visit.done(f"{agent.name} is retired.", page_of(agent))

    return visit.confirm(
        act,
        heading=f"Retire {agent.name} for good?",
        explanation=(
            "Its keys and tokens are revoked and its open contracts end. Its history stays, and "
            "its name cannot be used again. This cannot be undone."
        ),
        reason="optional",
        button="Retire for good",
        is_grave=True,
        back=page_of(agent),
    )


@signed_in(FORM)
def pause_own(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        changed = agent_status.suspend_own(visit.actor, visit.typed("reason"))
        return visit.done(f"Suspended {count(len(changed), 'agent')}.", reverse("agents"))

    return visit.confirm(
        act,
        heading="Pause all your agents?",
        subject=_names(agent_status.own_with(visit.actor, Agent.Status.ACTIVE), "None is active."),
        explanation=(
            "Every active agent of your teams is suspended: its writes are refused until you "
            "resume it. Their contracts stay open, and other teams' agents carry on."
        ),
        reason="optional",
        button="Pause them",
        is_grave=True,
        back=reverse("agents"),
    )


@signed_in(FORM)
def resume_own(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        changed = agent_status.resume_own(
            visit.actor, visit.typed("reason"), visit.typed("version")
        )
        return visit.done(f"Resumed {count(len(changed), 'agent')}.", reverse("agents"))

    suspended = agent_status.own_with(visit.actor, Agent.Status.SUSPENDED)
    return visit.confirm(
        act,
        heading="Resume all your agents?",
        subject=_names(suspended, "None is suspended."),
        explanation="Every suspended agent of your teams that you may resume can write again.",
        reason="optional",
        version=agent_status.version_of(suspended),
        button="Resume them",
        back=reverse("agents"),
    )


def _names(found: list[Agent], if_none: str) -> str:
    return ", ".join(agent.name for agent in found) or if_none
