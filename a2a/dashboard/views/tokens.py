"""An agent at the standard A2A door: its tokens, and who may read its card."""

from django.conf import settings
from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.views.keys import ending, page_of, revoked
from a2a.dashboard.visits import ACT, FORM, Visit, signed_in
from access import agents
from access.credentials import tokens
from access.serializers import LONGEST_LABEL
from contracts import revocation

# The same id and text again would get the earlier task back.
_SAMPLE_CALL = """\
curl {base_url}/message:send \\
  -H "Authorization: Bearer $A2A_TOKEN" \\
  -H "Content-Type: application/json" \\
  -d '{{"message": {{"role": "ROLE_USER",
    "messageId": "hello-'$(date +%s)'",
    "parts": [{{"text": "Hello"}}]}}}}'"""


def sample_call(agent_name: str) -> str:
    return _SAMPLE_CALL.format(base_url=tokens.base_url(agent_name))


@signed_in(FORM)
def create(visit: Visit, name: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)

    def act() -> HttpResponse:
        days = forms.number(visit.typed("days"))
        fields = {"label": visit.typed("label"), "expires_in_days": days}
        token, secret = tokens.create(visit.actor, name, fields)
        return visit.page(
            "agents/token",
            agent=agent,
            token=token,
            export=f"export A2A_TOKEN={secret}",
            sample_call=sample_call("AGENT"),
        )

    return visit.form(
        "agents/new_token",
        act,
        agent=agent,
        usual_days=settings.A2A_TOKEN_DAYS,
        longest_label=LONGEST_LABEL,
    )


@signed_in(FORM)
def revoke(visit: Visit, name: str, token_id: str) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    token = tokens.find(visit.actor, name, token_id)

    def act() -> HttpResponse:
        _, ended = revocation.revoke_token(visit.actor, name, token.id)
        return revoked(visit, agent, token.id, ended)

    return visit.confirm(
        act,
        heading="Revoke this token?",
        subject=f"{token.id}: {token.label}" if token.label else token.id,
        explanation="It stops working at once, and for good. Its open streams end.",
        **ending("This also ends:", revocation.preview(visit.actor, token)),
        button="Revoke the token",
        is_grave=True,
        back=page_of(agent),
    )


@signed_in(ACT)
def set_card(visit: Visit, name: str, hidden: bool) -> HttpResponse:
    agent = agents.hide_card(visit.actor, name, hidden)
    readers = "Only known callers" if hidden else "Anyone"
    return visit.done(f"{readers} can now read the card.", page_of(agent))
