"""The pages for somebody who is not signed in: signing in, and the one-time links."""

from collections.abc import Callable
from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import rotate_token
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_safe

from a2a.dashboard import forms
from a2a.dashboard.browsers import describe
from a2a.dashboard.visits import COOKIE, FORM
from a2a.http.pages import origin
from access.credentials import join_links
from access.models import Operator
from access.operators import accounts, invitations, passwords, sign_ins
from core.refusals import Code, Refusal

_form_page = require_http_methods(FORM)


@_form_page
def sign_in(request: HttpRequest) -> HttpResponse:
    def enter() -> HttpResponse:
        name, password = forms.typed(request, "username"), request.POST.get("password", "")
        with forms.guessing(request):
            operator = passwords.authenticate(origin(request).visitor, name, password)
        return _start(request, operator)

    return _form(request, "sign_in", enter, has_admin=accounts.has_admin())


@_form_page
def code(request: HttpRequest) -> HttpResponse:
    token = request.COOKIES.get(COOKIE, "")
    operator = sign_ins.holder(sign_ins.Stage.AWAITS_CODE, token)
    if operator is None:
        return HttpResponseRedirect(_keeping_next(request, "sign-in"))

    def finish() -> HttpResponse:
        with forms.guessing(request):
            complete = sign_ins.finish(origin(request).visitor, token, forms.typed(request, "code"))
            if complete is None:
                raise passwords.wrong_code(origin(request).visitor, operator)
        return _holding(request, complete, _next(request))

    return _form(request, "code", finish)


@_form_page
def sign_in_link(request: HttpRequest) -> HttpResponse:
    """A form spends it, so that a chat's preview of the link does not."""

    def enter() -> HttpResponse:
        token = sign_ins.open_link(origin(request).visitor, _token(request), describe(request))
        return _holding(request, token, _next(request))

    operator = sign_ins.holder(sign_ins.Stage.LINK, _token(request))
    if operator is None:
        return _spent(request, "Make another in the server's shell, or sign in with a password.")
    return _form(request, "link", enter, name=operator.name)


@_form_page
def setup(request: HttpRequest) -> HttpResponse:
    if not accounts.setup_link_works(_token(request)):
        advice = "Sign in, or add an admin in the server's shell:"
        return _spent(request, advice, command="a2a-server operator add NAME --admin")
    return _new_account(request, accounts.add_first_admin, invitation=None)


@_form_page
def invitation(request: HttpRequest) -> HttpResponse:
    found = invitations.find(_token(request))
    if found is None:
        return _spent(request, "Ask whoever invited you for a new one.")
    return _new_account(request, invitations.accept, invitation=found)


@require_safe
def join(request: HttpRequest) -> HttpResponse:
    """For a person who opened the link that was meant for their agent's terminal."""
    link = join_links.link_for(_token(request))
    if link is None:
        return _spent(request, "Ask whoever sent it for a new one.")
    url = f"{settings.A2A_PUBLIC_URL}{request.path}?{urlencode({'token': _token(request)})}"
    return forms.show(request, "entrance/join", {"link": link, "command": f"a2a join '{url}'"})


def _new_account(
    request: HttpRequest, create: Callable[..., Operator], **context: object
) -> HttpResponse:
    def enter() -> HttpResponse:
        name, password = forms.typed(request, "username"), forms.new_password(request)
        return _start(request, create(origin(request).visitor, _token(request), name, password))

    return _form(request, "new_account", enter, **context)


def _form(
    request: HttpRequest, template: str, act: Callable[[], HttpResponse], **context: object
) -> HttpResponse:
    problem = None
    if request.method == "POST":
        try:
            return act()
        except Refusal as refusal:
            problem = refusal
    return forms.show(request, f"entrance/{template}", context, problem)


def _spent(request: HttpRequest, advice: str, command: str = "") -> HttpResponse:
    problem = Refusal(Code.NOT_FOUND, "It was used, withdrawn or replaced, or it has expired.")
    return forms.show(request, "entrance/spent", {"advice": advice, "command": command}, problem)


def _token(request: HttpRequest) -> str:
    return request.GET.get("token", "").strip()


def _start(request: HttpRequest, operator: Operator) -> HttpResponse:
    token = sign_ins.start(origin(request).visitor, operator, describe(request))
    to = _keeping_next(request, "code") if operator.has_totp else _next(request)
    return _holding(request, token, to)


def _holding(request: HttpRequest, token: str, to: str) -> HttpResponse:
    rotate_token(request)
    response = HttpResponseRedirect(to)
    response.set_cookie(
        COOKIE,
        token,
        max_age=timedelta(hours=settings.A2A_SIGN_IN_HOURS),
        secure=settings.CSRF_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def _next(request: HttpRequest) -> str:
    """Where the person was going, if that is a page of ours."""
    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and wanted.isprintable() and len(wanted) < 1000 else reverse("home")


def _keeping_next(request: HttpRequest, page: str) -> str:
    wanted = _next(request)
    return reverse(page) + (f"?{urlencode({'next': wanted})}" if wanted != "/" else "")
