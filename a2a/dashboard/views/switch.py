"""The kill switch. Its page does not look up concerns, so that it answers under any load."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from django.db import connection
from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.pages import GET, GET_OR_POST, PageContext, signed_in
from a2a_comms.terminal.wording import count
from access.write_gate import current_freeze, require_admin
from contracts import kill_switch
from core.actors import Actor

# The page waits this long for the contracts to close. The closing then goes on in the background.
CLOSING_SECONDS = 5

_closer = ThreadPoolExecutor(1, "closer")


@signed_in(GET)
def show(page: PageContext) -> HttpResponse:
    require_admin(page.actor, "use the kill switch")
    return page.render("switch", **_context(page))


@signed_in(GET_OR_POST)
def turn_on(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        was_off = kill_switch.turn_on(page.actor, values["reason"])
        ending = _closer.submit(_close_contracts, page.actor)
        try:
            outcome = f"It ended {count(ending.result(CLOSING_SECONDS), 'open contract')}."
        except TimeoutError:
            outcome = "No agent can write, and the open contracts are being ended."
        notice = f"The kill switch is on. {outcome}" if was_off else "It was already on."
        return page.redirect(notice, "home")

    require_admin(page.actor, "turn on the kill switch")
    return page.form("switch", forms.Confirmation, submit, **_context(page))


@signed_in(GET_OR_POST)
def turn_off(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        # Check the version before the password. A form that is shown again carries the current
        # version, so a wrong password would hide that the switch has changed meanwhile.
        switch = current_freeze()
        kill_switch.require_version(switch, values["version"])
        if switch:
            page.check_password(values["password"])
        was_on = switch and kill_switch.turn_off(page.actor, values["version"])
        state = "is off" if was_on else "was already off"
        return page.redirect(f"The kill switch {state}. Agents can write again.", "home")

    require_admin(page.actor, "turn off the kill switch")
    return page.form("switch", forms.Confirmation, submit, **_context(page))


def _close_contracts(actor: Actor) -> int:
    with closing(connection):
        return kill_switch.close_contracts(actor)


def _context(page: PageContext) -> dict[str, Any]:
    return {"open_contracts": kill_switch.open_contracts(page.actor), "concerns": None}
