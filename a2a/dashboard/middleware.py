"""The limit on a form's size, and the headers of every page."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from a2a.http.pages import origin

View = Callable[[HttpRequest], HttpResponseBase]

_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


def page_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        origin(request).endpoint = "dashboard"
        too_large = HttpResponse("That form is too large.", "text/plain", status=413)
        response = too_large if origin(request).is_oversized else get_response(request)
        for name, value in _PAGE_HEADERS.items():
            response.setdefault(name, value)  # A file has a stricter policy of its own.
        return response

    return middleware
