"""An agent's keys, and the link that hands one over."""

from django.conf import settings
from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import ACT, FORM, Visit, signed_in
from access import agents, joining, keys
from access.keys import NewKey
from access.models import Agent
from core.links import Link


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
    agent = agents.get_managed(visit.actor, name)

    def act() -> HttpResponse:
        revoked = keys.revoke(visit.actor, name, key_id)
        return visit.done(f"{revoked.id} is revoked.", page_of(agent))

    return visit.confirm(
        act,
        heading="Revoke this key?",
        subject=keys.find(visit.actor, name, key_id).id,
        explanation="It stops working at once, and for good. So do the tokens that it made.",
        button="Revoke the key",
        is_grave=True,
        back=page_of(agent),
    )


@signed_in(FORM)
def link(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    return visit.confirm(
        lambda: show_link(visit, agent, joining.issue_link(visit.actor, name)),
        heading=f"Make a join link for {agent.name}?",
        explanation=(
            "Whoever uses it gets a new key, and the agent's other keys are revoked at that "
            "moment. Use it when the secret is lost, or to hand the agent to a friend."
        ),
        button="Make the link",
        back=page_of(agent),
    )


@signed_in(ACT)
def withdraw_link(visit: Visit, name: str) -> HttpResponse:
    joining.withdraw_link(visit.actor, name)
    return visit.done("The link no longer works.", reverse("agent", args=[name]))
