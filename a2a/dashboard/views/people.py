"""The admins' pages for operators, their teams, and invitations."""

from uuid import UUID

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.forms.people import Invitation
from a2a.dashboard.pages import GET, GET_OR_POST, POST, PageContext, signed_in
from access.operators import accounts, invitations, sign_ins, teams
from access.write_gate import require_admin
from core.scopes import acting_as


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    require_admin(page.actor, "see who can sign in")
    return page.render(
        "settings/people",
        version=accounts.last_disabling(page.actor),
        operators=accounts.listing(page.actor),
        invitations=invitations.listing(page.actor),
    )


@signed_in(GET_OR_POST)
def invite(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        team = values["team"]
        with acting_as(page.actor):
            if new_team := values["new_team"]:
                team = teams.add(page.actor, new_team).name
            link = invitations.issue(
                page.actor, is_admin=values["role"] == "admin", team_name=team, note=values["note"]
            )
        return page.render("settings/invited", link=link, secret=link.url)

    require_admin(page.actor, "invite a person")
    return page.form("settings/invite", Invitation, submit, teams=teams.listing(page.actor))


@signed_in(POST)
def withdraw(page: PageContext, invitation_id: UUID) -> HttpResponse:
    invitations.withdraw(page.actor, invitation_id)
    return page.redirect("The invitation no longer works.", "people")


@signed_in(POST)
def sign_out(page: PageContext, name: str) -> HttpResponse:
    sign_ins.end_all(page.actor, name)
    return page.redirect("They are signed out everywhere.", "people")


@signed_in(POST)
def enable(page: PageContext, name: str) -> HttpResponse:
    version = page.read(forms.Confirmation)["version"]
    accounts.set_active(page.actor, name, is_active=True, version=version)
    return page.redirect("They can sign in again.", "people")


@signed_in(GET_OR_POST)
def disable(page: PageContext, name: str) -> HttpResponse:
    require_admin(page.actor, "disable an operator")
    return page.confirm(
        lambda _: accounts.set_active(page.actor, name, is_active=False),
        done="They are signed out, and cannot sign in.",
        heading="Disable this operator?",
        subject=accounts.get(page.actor, name).name,
        explanation=(
            "They are signed out and kept out. Their alerts stop, and so do the links that they "
            "gave out. Their teams' agents carry on."
        ),
        button="Disable",
        is_destructive=True,
        back="people",
    )
