"""Signing in and out, and creating the first admin."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST
from redis import RedisError

from a2a import throttle
from a2a.api.errors import STATUS
from a2a.middleware import visitor
from access import operators, signins
from access.models import Operator
from audit import trail
from core.actors import Actor
from core.refusals import Code, RateLimited, Refusal

COOKIE = "a2a_sign_in"
GUESS_WINDOW = timedelta(minutes=5)

form_page = require_http_methods(["GET", "HEAD", "POST"])


def signed_in(
    view: Callable[[HttpRequest, Actor], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Hand the view its operator, or send a stranger to sign in."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        token = request.COOKIES.get(COOKIE)
        actor = signins.resume(visitor(request), token) if token else None
        return view(request, actor) if actor else redirect("sign-in")

    return guarded


def check_password(request: HttpRequest, name: str) -> Operator:
    """The operator whose password the form holds. Wrong guesses are limited for each address."""
    limit, seconds = settings.A2A_WRONG_PASSWORDS, int(GUESS_WINDOW.total_seconds())
    try:
        wait = throttle.seconds_to_wait(request, "guess", limit, seconds=seconds, count=False)
    except RedisError:
        # An admin must be able to reach the kill switch without Redis.
        guesses = signins.recent_wrong_guesses(visitor(request), GUESS_WINDOW)
        wait = seconds if guesses >= limit else None
    if wait is not None:
        trail.record_refusal(visitor(request), Code.RATE_LIMITED, path=request.path)
        raise RateLimited("wrong passwords in five minutes", limit, wait)
    try:
        return signins.authenticate(visitor(request), name, request.POST.get("password", ""))
    except Refusal:
        with suppress(RedisError):
            throttle.seconds_to_wait(request, "guess", limit, seconds=seconds)
        raise


def form_again(
    request: HttpRequest, template: str, context: Mapping[str, object], refusal: Refusal | None
) -> HttpResponse:
    """A page with its form, and with what was typed and what is wrong after a refusal."""
    context = {**context, "typed": request.POST, "problem": refusal}
    response = render(request, template, context, status=STATUS[refusal.code] if refusal else 200)
    if isinstance(refusal, RateLimited):
        response["Retry-After"] = refusal.retry_after
    return response


@form_page
def sign_in(request: HttpRequest) -> HttpResponse:
    problem = None
    if request.method == "POST":
        try:
            return _enter(request, check_password(request, request.POST.get("username", "")))
        except Refusal as refusal:
            problem = refusal
    context = {"has_admin": operators.has_admin()}
    return form_again(request, "dashboard/sign_in.html", context, problem)


@require_POST
@signed_in
def sign_out(request: HttpRequest, actor: Actor) -> HttpResponse:
    signins.end(actor, request.COOKIES[COOKIE])
    response = redirect("sign-in")
    response.delete_cookie(COOKIE)
    return response


@form_page
def setup(request: HttpRequest) -> HttpResponse:
    token, problem = request.GET.get("token", ""), None
    if not operators.setup_link_works(token):
        return render(request, "dashboard/setup_spent.html", status=404)
    if request.method == "POST":
        name, password = request.POST.get("username", ""), request.POST.get("password", "")
        try:
            if password != request.POST.get("password_again"):
                raise Refusal(Code.VALIDATION_ERROR, "The two passwords differ.")
            return _enter(
                request, operators.add_first_admin(visitor(request), token, name, password)
            )
        except Refusal as refusal:
            problem = refusal
    return form_again(request, "dashboard/setup.html", {}, problem)


def _enter(request: HttpRequest, operator: Operator) -> HttpResponse:
    response = redirect("home")
    response.set_cookie(
        COOKIE,
        signins.start(visitor(request), operator),
        max_age=timedelta(hours=settings.A2A_SIGN_IN_HOURS),
        secure=settings.CSRF_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response
