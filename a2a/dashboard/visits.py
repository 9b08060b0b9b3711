"""What every page for a signed-in person does around its view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate
from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from a2a.dashboard import forms
from a2a.http import unread
from a2a.http.pages import origin
from access.models import Team
from access.operators import passwords, sign_ins, teams
from access.operators.sign_ins import Person
from access.write_gate import current_freeze
from audit import refusals
from core.actors import Actor
from core.paging import Cursor
from core.refusals import Code, Refusal
from oversight import concerns

COOKIE = "a2a_sign_in"
NOTICE_COOKIE = "a2a_notice"
LOOK, ACT, FORM = ["GET", "HEAD"], ["POST"], ["GET", "HEAD", "POST"]

_HEADINGS = {Code.NOT_FOUND: "Not found", Code.FORBIDDEN: "Not allowed"}


@dataclass
class Visit:
    request: HttpRequest
    person: Person

    @property
    def actor(self) -> Actor:
        return self.person.actor

    @property
    def is_poll(self) -> bool:
        return _is_poll(self.request)

    @cached_property
    def concerns(self) -> list[concerns.Concern]:
        return concerns.current(self.actor)

    @cached_property
    def own_teams(self) -> dict[UUID, Team]:
        return {team.id: team for team in teams.own(self.actor)}

    def typed(self, name: str) -> str:
        return forms.typed(self.request, name)

    def cursor(self) -> Cursor | None:
        return Cursor.parse(self.typed("before"))

    def page(self, template: str, problem: Refusal | None = None, **context: Any) -> HttpResponse:
        """A page that extends `frame`. Asked for by a poll, it gives only its live parts."""
        notice = self.request.get_signed_cookie(NOTICE_COOKIE, None, max_age=60)
        around: dict[str, Any] = {
            "frame": "dashboard/poll.html" if self.is_poll else "dashboard/frame.html",
            "actor": self.actor,
            "own_teams": self.own_teams,
            "switch": current_freeze(),
            "notice": notice,
            # In a form's body, a character can take nine bytes.
            "longest_text": min(settings.A2A_MAX_TEXT_LENGTH, settings.A2A_MAX_BODY_BYTES // 11),
            "requires_totp": settings.A2A_REQUIRE_TOTP,
        }
        if "concerns" not in context:
            around["concerns"] = self.concerns
        response = forms.show(self.request, template, around | context, problem)
        if notice and not self.is_poll:
            response.delete_cookie(NOTICE_COOKIE, samesite="Lax")
        return response

    def live_page(self, template: str, **context: Any) -> HttpResponse:
        return self.page(template, poll_url=self.request.get_full_path(), **context)

    def form(self, template: str, act: Callable[[], HttpResponse], **context: Any) -> HttpResponse:
        """Show a form, or act on it. A refusal shows it again, with what was typed."""
        if self.request.method != "POST":
            return self.page(template, **context)
        try:
            return act()
        except Refusal as refusal:
            self.record(refusal)
            return self.page(template, refusal, **context)

    def confirm(self, act: Callable[[], HttpResponse], **wording: Any) -> HttpResponse:
        """Ask once before acting. confirm.html lists what the wording may hold."""
        return self.form("confirm", act, **wording)

    def done(self, notice: str, to: str) -> HttpResponse:
        response = HttpResponseRedirect(to)
        response.set_signed_cookie(
            NOTICE_COOKIE,
            notice,
            max_age=60,
            secure=settings.CSRF_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
        return response

    def check_password(self) -> None:
        with forms.guessing(self.request):
            passwords.authenticate(
                self.actor, self.actor.name, self.request.POST.get("password", "")
            )

    def record(self, refusal: Refusal) -> None:
        path = origin(self.request).printable_path
        # An attempt on a contract belongs in its record. A slip in one of its forms does not.
        is_attempt = refusal.code in (Code.NOT_FOUND, Code.FORBIDDEN)
        route = self.request.resolver_match
        refusals.record(
            self.actor,
            refusal.code,
            contract_id=route.kwargs.get("contract_id") if route and is_attempt else None,
            method=self.request.method,
            path=path,
        )


View = Callable[Concatenate[Visit, ...], HttpResponseBase]


def signed_in(
    methods: list[str], *, without_totp: bool = False
) -> Callable[[View], Callable[..., HttpResponseBase]]:
    """Hand the view its visit, or send a stranger to sign in. A refusal becomes a page."""

    def decorate(view: View) -> Callable[..., HttpResponseBase]:
        @require_http_methods(methods)
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            token = request.COOKIES.get(COOKIE)
            person = sign_ins.resume(origin(request).visitor, token) if token else None
            if person is None:
                return _away(request, _sign_in_and_back(request))
            if settings.A2A_REQUIRE_TOTP and not (person.has_totp or without_totp):
                return _away(request, reverse("totp"))
            origin(request).reader = unread.Reader(person.actor.own_id, person.sign_in_id)
            visit = Visit(request, person)
            try:
                response = view(visit, **arguments)
            except Refusal as refusal:
                if visit.is_poll:
                    return _away(request, request.path)
                visit.record(refusal)
                heading = _HEADINGS.get(refusal.code, "That did not work")
                response = visit.page("refused", refusal, heading=heading)
            return response

        return guarded

    return decorate


def _is_poll(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def _sign_in_and_back(request: HttpRequest) -> str:
    if request.method == "POST":
        form_page = "/" + request.headers.get("Referer", "").partition("//")[2].partition("/")[2]
        query = {"unsent": "1", "next": form_page}
    else:
        query = {} if request.path == "/" else {"next": request.get_full_path()}
    return reverse("sign-in") + (f"?{urlencode(query)}" if query else "")


def _away(request: HttpRequest, to: str) -> HttpResponse:
    if not _is_poll(request):
        return HttpResponseRedirect(to)
    # A page that only follows the pulse may hold a half-typed form or a secret, and so stays.
    if request.path == reverse("pulse"):
        return forms.show(request, "parts/signed_out", {"asks_for_totp": to == reverse("totp")})
    return HttpResponse(status=204, headers={"HX-Refresh": "true"})
