"""Reading what a person typed, and showing a form again with what is wrong."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from redis import RedisError

from a2a.http import throttle
from a2a.http.errors import STATUS
from a2a.http.pages import origin
from audit import refusals
from core.refusals import Code, RateLimited, Refusal

GUESS_WINDOW = timedelta(minutes=5)


def typed(request: HttpRequest, name: str) -> str:
    """A field of the form, or of the query when there is no form."""
    fields = request.POST if request.method == "POST" else request.GET
    return fields.get(name, "").replace("\r\n", "\n").replace("\0", "\ufffd").strip()


def number(text: str) -> int | str | None:
    """What is no number is passed on as it is, for the service to refuse by the field's name."""
    if re.fullmatch(r"[0-9]{1,12}|[0-9]{1,3}([, ][0-9]{3}){1,3}", text):
        return int(re.sub("[, ]", "", text))
    return text or None


def new_password(request: HttpRequest, name: str = "password") -> str:
    password = request.POST.get(name, "")
    if password != request.POST.get(f"{name}_again"):
        raise Refusal(Code.VALIDATION_ERROR, "The two passwords differ.")
    return password


def show(
    request: HttpRequest,
    template: str,
    context: Mapping[str, object],
    problem: Refusal | None = None,
) -> HttpResponse:
    context = {"request": request, "typed": request.POST, "problem": problem, **context}
    status = STATUS[problem.code] if problem else 200
    response = render(request, f"dashboard/{template}.html", context, status=status)
    if isinstance(problem, RateLimited):
        response["Retry-After"] = problem.retry_after
    return response


@contextmanager
def guessing(request: HttpRequest) -> Iterator[None]:
    """Around the check of a password or a code. Wrong guesses are limited for each address."""
    limit, seconds = settings.A2A_WRONG_PASSWORDS, int(GUESS_WINDOW.total_seconds())
    try:
        wait = throttle.seconds_to_wait(
            origin(request).visitor, "guess", limit, seconds=seconds, count=False
        )
    except RedisError:
        # An admin must be able to reach the kill switch without Redis.
        wait = (
            seconds
            if refusals.wrong_guesses(origin(request).visitor, GUESS_WINDOW) >= limit
            else None
        )
    if wait is not None:
        refusals.record(origin(request).visitor, Code.RATE_LIMITED, path=request.path)
        raise RateLimited("wrong guesses in five minutes", limit, wait)
    try:
        yield
    except Refusal:
        with suppress(RedisError):
            throttle.seconds_to_wait(origin(request).visitor, "guess", limit, seconds=seconds)
        raise
