"""Agents: the list, one agent's page, registering, limits, and stopping them."""

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.forms.agents import Limits, NewAgent
from a2a.dashboard.pages import GET, GET_OR_POST, PageContext, signed_in
from a2a.dashboard.views.keys import agent_url, show_link, show_secret
from a2a.dashboard.views.tokens import sample_call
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


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    flagged = {concern.agent_id for concern in page.concerns if concern.agent_id}
    rows = agent_summaries.listing(page.actor, flagged)
    own = [row.agent for row in rows if row.agent.team_id in page.own_teams]
    own_states = {each.status for each in own if page.actor.is_admin or not each.is_held_by_admin}
    return page.render_live(
        "agents/list",
        rows=rows,
        own_states=own_states,
        has_teams=len({row.agent.team_id for row in rows}) > 1,
    )


@signed_in(GET)
def show(page: PageContext, name: str) -> HttpResponse:
    details = agent_summaries.details(page.actor, name)
    agent = details.agent
    return page.render_live(
        "agents/show",
        details=details,
        agent=agent,
        usages=[(Limits.base_fields[usage.name].label, usage) for usage in details.usages],
        agent_concerns=[each for each in page.concerns if each.agent_id == agent.id],
        contracts=listings.contracts(page.actor, {"agent": agent.name}, limit=CONTRACTS_SHOWN).rows,
        tokens=tokens.of_agent(page.actor, name),
        base_url=tokens.base_url(agent.name),
        sample_call=sample_call(agent.name),
    )


@signed_in(GET_OR_POST)
def register(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        team, handover = values.pop("team") or None, values.pop("handover")
        with acting_as(page.actor):
            agent = agents.register_by_name(page.actor, team=team, **values)
            if handover == "link":
                return show_link(page, agent, join_links.issue_link(page.actor, agent.name))
            return show_secret(page, agent, keys.issue(page.actor, agent.name))

    return page.form("agents/register", NewAgent, submit, teams=teams.listing(page.actor))


@signed_in(GET_OR_POST)
def limits(page: PageContext, name: str) -> HttpResponse:
    agent = agents.get_managed(page.actor, name)
    require_admin(page.actor, "set limits")

    def submit(changes: forms.Values) -> HttpResponse:
        if changes:
            agents.set_limits(page.actor, name, changes)
        return page.redirect("The limits are saved.", agent_url(agent))

    current = {each: getattr(agent, each) for each in Limits.base_fields}
    return page.form("agents/limits", Limits, submit, initial=current, agent=agent)


@signed_in(GET_OR_POST)
def suspend(page: PageContext, name: str) -> HttpResponse:
    agent = agents.get_managed(page.actor, name)
    return page.confirm(
        lambda values: agent_status.suspend(page.actor, name, values["reason"]),
        done=f"{agent.name} is suspended.",
        heading=f"Suspend {agent.name}?",
        explanation="Its writes are refused until you resume it. Its contracts stay open.",
        reason="optional",
        button="Suspend",
        is_destructive=True,
        back=agent_url(agent),
    )


@signed_in(GET_OR_POST)
def resume(page: PageContext, name: str) -> HttpResponse:
    agent = agents.get_managed(page.actor, name)
    return page.confirm(
        lambda values: agent_status.resume(page.actor, name, values["reason"], values["version"]),
        done=f"{agent.name} is active again.",
        heading=f"Resume {agent.name}?",
        subject=agent.suspension_reason,
        explanation="It can write and be invited again.",
        reason="optional",
        version=agent_status.version_of([agent]),
        button="Resume",
        back=agent_url(agent),
    )


@signed_in(GET_OR_POST)
def retire(page: PageContext, name: str) -> HttpResponse:
    agent = agents.get_managed(page.actor, name)
    return page.confirm(
        lambda values: agent_status.retire(page.actor, name, values["reason"]),
        done=f"{agent.name} is retired.",
        heading=f"Retire {agent.name} for good?",
        explanation=(
            "Its keys and tokens are revoked and its open contracts end. Its history stays, and "
            "its name cannot be used again. This cannot be undone."
        ),
        reason="optional",
        button="Retire for good",
        is_destructive=True,
        back=agent_url(agent),
    )


@signed_in(GET_OR_POST)
def pause_own(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        changed = agent_status.suspend_own(page.actor, values["reason"])
        return page.redirect(f"Suspended {count(len(changed), 'agent')}.", "agents")

    return page.confirm(
        submit,
        heading="Pause all your agents?",
        subject=_names(
            agent_status.changeable_agents(page.actor, Agent.Status.ACTIVE), "None is active."
        ),
        explanation=(
            "Every active agent of your teams is suspended: its writes are refused until you "
            "resume it. Their contracts stay open, and other teams' agents carry on."
        ),
        reason="optional",
        button="Pause them",
        is_destructive=True,
        back="agents",
    )


@signed_in(GET_OR_POST)
def resume_own(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        changed = agent_status.resume_own(page.actor, values["reason"], values["version"])
        return page.redirect(f"Resumed {count(len(changed), 'agent')}.", "agents")

    suspended = agent_status.changeable_agents(page.actor, Agent.Status.SUSPENDED)
    return page.confirm(
        submit,
        heading="Resume all your agents?",
        subject=_names(suspended, "None is suspended."),
        explanation="Every suspended agent of your teams that you may resume can write again.",
        reason="optional",
        version=agent_status.version_of(suspended),
        button="Resume them",
        back="agents",
    )


def _names(found: list[Agent], if_none: str) -> str:
    return ", ".join(agent.name for agent in found) or if_none
