"""The first page, with the kill switch, and the pages for what went wrong."""

import sys

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from a2a.api import errors
from a2a.dashboard.signin import check_password, form_again, signed_in
from a2a.middleware import is_api, visitor
from access.writes import kill_switch, require_admin
from audit import trail
from contracts import killswitch
from core.actors import Actor
from core.refusals import Code, Refusal

ENTRIES_SHOWN = 15


@require_safe
@signed_in
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _home(request, actor)


@require_POST
@signed_in
def switch_on(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        killswitch.turn_on(actor, request.POST.get("reason", ""))
    except Refusal as refusal:
        return _refused(request, actor, refusal)
    killswitch.close_contracts(actor)
    return redirect("home")


@require_POST
@signed_in
def switch_off(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        require_admin(actor, "turn off the kill switch")
        check_password(request, actor.name)
        killswitch.turn_off(actor)
    except Refusal as refusal:
        return _refused(request, actor, refusal)
    return redirect("home")


def _refused(request: HttpRequest, actor: Actor, refusal: Refusal) -> HttpResponse:
    trail.record_refusal(actor, refusal.code, method=request.method, path=request.path)
    return _home(request, actor, refusal)


def _home(request: HttpRequest, actor: Actor, refusal: Refusal | None = None) -> HttpResponse:
    context = {
        "actor": actor,
        "switch": kill_switch(),
        "open_contracts": killswitch.open_contracts(actor),
        "entries": trail.latest(actor, ENTRIES_SHOWN)[::-1],
        "longest_reason": settings.A2A_MAX_TEXT_LENGTH,
    }
    return form_again(request, "dashboard/home.html", context, refusal)


def _problem(request: HttpRequest, heading: str, refusal: Refusal) -> HttpResponse:
    if is_api(request.path_info):
        return errors.render(refusal)
    context = {"heading": heading, "explanation": refusal}
    return render(request, "dashboard/problem.html", context, status=errors.STATUS[refusal.code])


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    refusal = Refusal(Code.VALIDATION_ERROR, "The request's form data or headers are malformed.")
    return _problem(request, "That could not be read", refusal)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _problem(request, "No such page", Refusal(Code.NOT_FOUND, "Check the address."))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "Nothing was changed. Load the page again, with cookies allowed, and send it anew."
    return _problem(request, "That form has expired", Refusal(Code.FORBIDDEN, message))


def failed(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    assert isinstance(error, Exception)  # noqa: S101 - Django calls this while it handles one
    refusal = errors.as_refusal(error, visitor(request).request_id)
    return _problem(request, "That did not work", refusal)
