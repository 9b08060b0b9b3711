"""For admins: who can sign in, their teams, and invitations."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import ACT, FORM, LOOK, Visit, signed_in
from access.operators import accounts, invitations, sign_ins, teams
from access.write_gate import require_admin
from core.scopes import acting_as


@signed_in(LOOK)
def listing(visit: Visit) -> HttpResponse:
    require_admin(visit.actor, "see who can sign in")
    return visit.page(
        "settings/people",
        version=accounts.last_disabling(visit.actor),
        operators=accounts.listing(visit.actor),
        invitations=invitations.listing(visit.actor),
    )


@signed_in(FORM)
def invite(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        team = visit.typed("team")
        with acting_as(visit.actor):
            if new_team := visit.typed("new_team"):
                team = teams.add(visit.actor, new_team).name
            link = invitations.issue(
                visit.actor,
                is_admin=visit.typed("role") == "admin",
                team_name=team,
                note=visit.typed("note"),
            )
        return visit.page("settings/invited", link=link)

    require_admin(visit.actor, "invite a person")
    return visit.form("settings/invite", act, teams=teams.listing(visit.actor))


@signed_in(ACT)
def withdraw(visit: Visit, invitation_id: UUID) -> HttpResponse:
    invitations.withdraw(visit.actor, invitation_id)
    return visit.done("The invitation no longer works.", reverse("people"))


@signed_in(ACT)
def sign_out(visit: Visit, name: str) -> HttpResponse:
    sign_ins.end_all(visit.actor, name)
    return visit.done("They are signed out everywhere.", reverse("people"))


@signed_in(ACT)
def enable(visit: Visit, name: str) -> HttpResponse:
    accounts.set_active(visit.actor, name, is_active=True, version=visit.typed("version"))
    return visit.done("They can sign in again.", reverse("people"))


@signed_in(FORM)
def disable(visit: Visit, name: str) -> HttpResponse:
    def act() -> HttpResponse:
        accounts.set_active(visit.actor, name, is_active=False)
        return visit.done("They are signed out, and cannot sign in.", reverse("people"))

    require_admin(visit.actor, "disable an operator")
    return visit.confirm(
        act,
        heading="Disable this operator?",
        subject=accounts.get(visit.actor, name).name,
        explanation=(
            "They are signed out and kept out. Their alerts stop, and so do the links that they "
            "gave out. Their teams' agents carry on."
        ),
        button="Disable",
        is_grave=True,
        back=reverse("people"),
    )
