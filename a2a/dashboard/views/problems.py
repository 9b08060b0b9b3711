"""Django's error pages. They work without PostgreSQL and Redis."""

import sys

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from a2a.http import errors
from a2a.http.pages import origin
from core.refusals import Code, Refusal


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
    refusal = errors.as_refusal(error, origin(request).visitor.request_id)
    return _problem(request, "That did not work", refusal)


def _problem(request: HttpRequest, heading: str, refusal: Refusal) -> HttpResponse:
    context = {"heading": heading, "problem": refusal}
    return render(request, "dashboard/problem.html", context, status=errors.STATUS[refusal.code])
