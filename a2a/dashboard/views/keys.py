"""An agent's keys, and the link that hands one over."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import ACT, FORM, Visit, signed_in
from a2a_comms.terminal.revocation import lines
from access import agents
from access.credentials import join_links, keys
from access.credentials.keys import NewKey
from access.models import Agent
from access.one_time_links import Link
from contracts import revocation
from contracts.revocation import Dependents


def page_of(agent: Agent) -> str:
    return reverse("agent", args=[agent.name])


def show_secret(visit: Visit, agent: Agent, key: NewKey) -> HttpResponse:
    variables = {
        "A2A_BASE_URL": settings.A2A_PUBLIC_URL,
        "A2A_API_KEY": key.key_id,
        "A2A_SIGNING_SECRET": key.signing_secret,
    }
    exports = "\n".join(f"export {name}={value}" for name, value in variables.items())
    return visit.page("agents/secret", agent=agent, key=key, exports=exports)


def show_link(visit: Visit, agent: Agent, link: Link) -> HttpResponse:
    return visit.page("agents/link", agent=agent, link=link, command=f"a2a join '{link.url}'")


def ending(heading: str, dependents: Dependents) -> dict[str, Any]:
    """The part of a confirmation that lists what will end."""
    return {
        "ending_heading": heading,
        "ending": lines(dependents.summary()),
        "ends_webhooks": bool(dependents.webhooks),
    }


def revoked(visit: Visit, agent: Agent, credential_id: str, ended: Dependents) -> HttpResponse:
    also = ", with all that it set up" if lines(ended.summary()) else ""
    notice = f"{credential_id} is revoked{also}."
    if not keys.has_lasting(visit.actor, agent.name):
        notice += f" {agent.name} has no lasting key now, so add one or make a join link."
    return visit.done(notice, page_of(agent))


@signed_in(FORM)
def issue(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    return visit.confirm(
        lambda: show_secret(visit, agent, keys.issue(visit.actor, name)),
        heading=f"Give {agent.name} one more key?",
        explanation="You see its secret once. The agent's other keys go on working.",
        button="Add a key",
        back=page_of(agent),
    )


@signed_in(FORM)
def rotate(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    return visit.confirm(
        lambda: show_secret(visit, agent, keys.rotate(visit.actor, name)),
        heading=f"Rotate the key of {agent.name}?",
        explanation=(
            "You see a new secret once, and the newest key works for one more hour. "
            "If that key has leaked, revoke it as well."
        ),
        button="Rotate the key",
        back=page_of(agent),
    )


@signed_in(FORM)
def revoke(visit: Visit, name: str, key_id: str) -> HttpResponse:
    agent, key = agents.get_managed(visit.actor, name), keys.find(visit.actor, name, key_id)
    alone = "alone" in visit.request.GET
    dependents = revocation.preview(visit.actor, key, alone=alone)
    choice = None
    if alone:
        choice = ("Also revoke the keys that it made", visit.request.path)
    elif dependents.keys:
        choice = ("Revoke this key alone, and spare the keys that it made", "?alone")

    def act() -> HttpResponse:
        _, ended = revocation.revoke_key(visit.actor, name, key_id, alone=alone)
        return revoked(visit, agent, key.id, ended)

    return visit.confirm(
        act,
        heading="Revoke this key alone?" if alone else "Revoke this key?",
        subject=key.id,
        explanation="It stops working at once, and for good. Its open streams end.",
        **ending("This also ends:", dependents),
        choice=choice,
        button="Revoke the key",
        is_grave=True,
        back=page_of(agent),
    )


@signed_in(FORM)
def link(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    return visit.confirm(
        lambda: show_link(visit, agent, join_links.issue_link(visit.actor, name)),
        heading=f"Make a join link for {agent.name}?",
        explanation=(
            "Whoever uses it gets the agent's only key. Use it when the secret is lost, or to "
            "hand the agent to a friend."
        ),
        **ending("Using the link ends:", revocation.preview_all(visit.actor, agent)),
        button="Make the link",
        back=page_of(agent),
    )


@signed_in(ACT)
def withdraw_link(visit: Visit, name: str) -> HttpResponse:
    join_links.withdraw_link(visit.actor, name)
    return visit.done("The link no longer works.", reverse("agent", args=[name]))
