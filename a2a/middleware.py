"""What is known of every request before its view runs, and the headers of every page."""

import ipaddress
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from core.actors import Actor, Kind

View = Callable[[HttpRequest], HttpResponseBase]

# Keys of a request's environ
VISITOR = "a2a.visitor"
ENDPOINT = "a2a.endpoint"  # its name in the metrics

_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


def visitor(request: HttpRequest) -> Actor:
    """Whoever sent the request, before any proof of who they are."""
    actor: Actor = request.META[VISITOR]
    return actor


def sent_path(request: HttpRequest) -> str:
    """The path as it was on the wire, still percent-encoded."""
    return request.META.get("RAW_URI") or quote(request.path)


def printable_path(request: HttpRequest) -> str:
    """The path for a log line or an audit row."""
    return printable(sent_path(request))


def printable(path: str) -> str:
    return quote(path[:300], safe="/%:@", encoding="latin-1")


def is_oversized(request: HttpRequest) -> bool:
    return int(request.META.get("CONTENT_LENGTH") or 0) > settings.A2A_MAX_BODY_BYTES


def identify(environ: dict[str, Any]) -> Actor:
    """Give the request its id, and find its client's address."""
    if VISITOR not in environ:
        address, request_id = _client_address(environ), str(uuid4())
        environ[VISITOR] = Actor(Kind.STRANGER, "stranger", None, address, request_id)
    actor: Actor = environ[VISITOR]
    return actor


def around_page(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        identify(request.META)
        request.META[ENDPOINT] = "dashboard"
        too_large = HttpResponse("That form is too large.", "text/plain", status=413)
        response = too_large if is_oversized(request) else get_response(request)
        for name, value in _PAGE_HEADERS.items():
            response[name] = value
        return response

    return middleware


def _client_address(environ: dict[str, Any]) -> str | None:
    """The nearest address that is not a trusted proxy. Entries beyond it are the client's word."""
    address, is_proxy = _judge(environ.get("REMOTE_ADDR", ""))
    if is_proxy:
        for entry in reversed(environ.get("HTTP_X_FORWARDED_FOR", "").split(",")):
            forwarded, is_proxy = _judge(entry.strip()[:64])
            address = forwarded or address
            if not is_proxy:
                break
    return address


@lru_cache(maxsize=4096)
def _judge(text: str) -> tuple[str | None, bool]:
    """An address in its usual spelling, and whether it is a trusted proxy's."""
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None, False
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return str(address), any(address in network for network in settings.A2A_TRUSTED_PROXIES)
