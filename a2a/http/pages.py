"""Serving a page through Django's own handler, which speaks WSGI and runs in a thread."""

import sys
from io import BytesIO
from typing import Any
from urllib.parse import unquote_to_bytes

from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from a2a.http.replies import Reply
from a2a.http.requests import Request

ENVIRON_KEY = "a2a.request"


class ReplyResponse(HttpResponse):
    """Lets a view answer with a `Reply`, whose body is then written on that reply's threads."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(status=reply.status, headers=reply.headers)
        self.reply = reply


def serve(django: WSGIHandler, request: Request) -> Reply:
    response = django(_environ(request), lambda *_: None)  # type: ignore[arg-type]
    reply = Reply(
        content_type="",
        status=response.status_code,
        headers={name: value.strip() for name, value in response.items()},
        cookies=[cookie.OutputString() for cookie in response.cookies.values()],
    )
    if isinstance(response, ReplyResponse):
        reply.body, reply.threads = response.reply.body, response.reply.threads
    elif type(response) is StreamingHttpResponse:
        reply.body = iter(response)
    else:
        reply.body = b"".join(response)
        response.close()
    return reply


def origin(page_request: HttpRequest) -> Request:
    """Our own request behind Django's, which knows the visitor's address and the request's id."""
    request: Request = page_request.META[ENVIRON_KEY]
    return request


def _environ(request: Request) -> dict[str, Any]:
    """WSGI holds bytes as Latin-1 text."""
    scope = request.scope
    headers = {
        f"HTTP_{name.decode('latin-1').upper().replace('-', '_')}": value.decode("latin-1")
        for name, value in request.headers.items()
        if b"_" not in name  # X_Forwarded_For would pass for a header that a proxy vouches for.
    }
    headers.pop("HTTP_CONTENT_LENGTH", None)
    # Everything is UTF-8. Django would obey a `charset`, and fails on odd ones before any view.
    content_type = headers.pop("HTTP_CONTENT_TYPE", "").partition(";")[0]
    return headers | {
        ENVIRON_KEY: request,
        "REQUEST_METHOD": request.method,
        "PATH_INFO": unquote_to_bytes(request.raw_path).decode("latin-1"),
        "QUERY_STRING": request.query_string.decode("latin-1"),
        "CONTENT_LENGTH": str(request.length),
        "CONTENT_TYPE": content_type,
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": BytesIO(request.body or b""),
        "wsgi.errors": sys.stderr,
    }
