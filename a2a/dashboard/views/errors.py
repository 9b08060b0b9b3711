"""Django's error pages. They work without PostgreSQL and Redis."""

import sys

from django.http import HttpRequest, HttpResponse

from a2a.dashboard.pages import render_page
from a2a.http import errors
from a2a.http.pages import origin
from core.refusals import Code, Refusal


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    refusal = Refusal(Code.VALIDATION_ERROR, "The request's form data or headers are malformed.")
    return render_page(request, "problem", refusal, heading="That could not be read")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    refusal = Refusal(Code.NOT_FOUND, "Check the address.")
    return render_page(request, "problem", refusal, heading="No such page")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "Nothing was changed. Load the page again, with cookies allowed, and send it anew."
    refusal = Refusal(Code.FORBIDDEN, message)
    return render_page(request, "problem", refusal, heading="That form has expired")


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    assert isinstance(error, Exception)  # noqa: S101 - Django calls this while it handles one
    refusal = errors.as_refusal(error, origin(request).visitor.request_id)
    return render_page(request, "problem", refusal, heading="That did not work")
