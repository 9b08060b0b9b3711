"""The kill switch. Its page leaves out all that it can, so as to answer under any load."""

from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import FORM, LOOK, Visit, signed_in
from a2a_comms.cli.wording import count
from access.writes import require_admin
from contracts import killswitch


@signed_in(LOOK)
def show(visit: Visit) -> HttpResponse:
    require_admin(visit.actor, "use the kill switch")
    return visit.page("switch", **_context(visit))


@signed_in(FORM)
def turn_on(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        was_off = killswitch.turn_on(visit.actor, visit.typed("reason"))
        ended = count(killswitch.close_contracts(visit.actor), "open contract")
        notice = f"The kill switch is on. It ended {ended}." if was_off else "It was already on."
        return visit.done(notice, reverse("home"))

    require_admin(visit.actor, "turn on the kill switch")
    return visit.form("switch", act, **_context(visit))


@signed_in(FORM)
def turn_off(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        visit.check_password()
        killswitch.turn_off(visit.actor)
        return visit.done("The kill switch is off. Agents can write again.", reverse("home"))

    require_admin(visit.actor, "turn off the kill switch")
    return visit.form("switch", act, **_context(visit))


def _context(visit: Visit) -> dict[str, Any]:
    return {"open_contracts": killswitch.open_contracts(visit.actor), "concerns": None}
