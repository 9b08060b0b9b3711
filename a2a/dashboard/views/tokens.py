"""An agent's tokens for the bridge, and who may read its card."""

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.forms.agents import NewToken
from a2a.dashboard.pages import GET_OR_POST, POST, PageContext, signed_in
from a2a.dashboard.views.keys import (
    agent_url,
    changeable,
    revocation_effect,
    seen_version,
    show_revoked,
)
from access import agents
from access.credentials import tokens
from contracts import revocation

# The message id holds the time, because a repeated id and text would return the earlier task.
_SAMPLE_CALL = """\
curl {base_url}/message:send \\
  -H "Authorization: Bearer $A2A_TOKEN" \\
  -H "Content-Type: application/json" \\
  -d '{{"message": {{"role": "ROLE_USER",
    "messageId": "hello-'$(date +%s)'",
    "parts": [{{"text": "Hello"}}]}}}}'"""


def sample_call(agent_name: str) -> str:
    return _SAMPLE_CALL.format(base_url=tokens.base_url(agent_name))


@signed_in(GET_OR_POST)
def create(page: PageContext, name: str) -> HttpResponse:
    agent = changeable(page, name)
    tokens.require_room(page.actor, agent)

    def submit(values: forms.Values) -> HttpResponse:
        fields = {"label": values["label"], "expires_in_days": values["days"]}
        token, secret = tokens.create(page.actor, name, fields)
        return page.render(
            "agents/token",
            agent=agent,
            token=token,
            secret=f"export A2A_TOKEN={secret}",
            sample_call=sample_call("AGENT"),
        )

    return page.form("agents/new_token", NewToken, submit, agent=agent)


@signed_in(GET_OR_POST)
def revoke(page: PageContext, name: str, token_id: str) -> HttpResponse:
    agent = agents.get_managed(page.actor, name)
    token = tokens.find(page.actor, name, token_id)
    dependents = revocation.preview(page.actor, token)
    return page.confirm(
        lambda _: show_revoked(page, agent, *revocation.revoke_token(page.actor, name, token.id)),
        heading="Revoke this token?",
        subject=f"{token.id}: {token.label}" if token.label else token.id,
        explanation=revocation_effect(token, dependents),
        ending=dependents.summary(),
        button="Revoke the token",
        is_destructive=True,
        back=agent_url(agent),
    )


@signed_in(POST)
def set_card(page: PageContext, name: str, hidden: bool) -> HttpResponse:
    agent = agents.hide_card(page.actor, name, hidden, seen_version(page))
    readers = "Only known callers" if hidden else "Anyone"
    return page.redirect(f"{readers} can now read the card.", agent_url(agent))
