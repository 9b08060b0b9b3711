"""The kill switch. Its page leaves out all that it can, so as to answer under any load."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from django.db import connection
from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import FORM, LOOK, Visit, signed_in
from a2a_comms.terminal.wording import count
from access.write_gate import current_freeze, require_admin
from contracts import kill_switch
from core.actors import Actor

CLOSING_SECONDS = 5  # after which the person is answered, and the closing goes on without them

_closer = ThreadPoolExecutor(1, "closer")


@signed_in(LOOK)
def show(visit: Visit) -> HttpResponse:
    require_admin(visit.actor, "use the kill switch")
    return visit.page("switch", **_context(visit))


@signed_in(FORM)
def turn_on(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        was_off = kill_switch.turn_on(visit.actor, visit.typed("reason"))
        ending = _closer.submit(_close_contracts, visit.actor)
        try:
            outcome = f"It ended {count(ending.result(CLOSING_SECONDS), 'open contract')}."
        except TimeoutError:
            outcome = "No agent can write, and the open contracts are being ended."
        notice = f"The kill switch is on. {outcome}" if was_off else "It was already on."
        return visit.done(notice, reverse("home"))

    require_admin(visit.actor, "turn on the kill switch")
    return visit.form("switch", act, **_context(visit))


@signed_in(FORM)
def turn_off(visit: Visit) -> HttpResponse:
    def act() -> HttpResponse:
        # After a wrong password the form names the present freeze, so a change is told first.
        kill_switch.require_version(current_freeze(), visit.typed("version"))
        visit.check_password()
        was_on = kill_switch.turn_off(visit.actor, visit.typed("version"))
        state = "is off" if was_on else "was already off"
        return visit.done(f"The kill switch {state}. Agents can write again.", reverse("home"))

    require_admin(visit.actor, "turn off the kill switch")
    return visit.form("switch", act, **_context(visit))


def _close_contracts(actor: Actor) -> int:
    with closing(connection):
        return kill_switch.close_contracts(actor)


def _context(visit: Visit) -> dict[str, Any]:
    return {"open_contracts": kill_switch.open_contracts(visit.actor), "concerns": None}
