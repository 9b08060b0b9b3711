"""What happens around every request: its id, its client's address, safe headers and a log line."""

import ipaddress
import logging
import time
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import quote
from uuid import uuid4

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from core.actors import Actor, Kind

View = Callable[[HttpRequest], HttpResponseBase]

log = logging.getLogger("a2a.request")

REQUEST_ID = "a2a.request_id"  # where the ASGI front puts it

_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


def is_api(path: str) -> bool:
    return path.startswith(("/api/", "/a2a/", "/.well-known/")) or path == "/api"


def visitor(request: HttpRequest) -> Actor:
    """Whoever sent the request, before any proof of who they are."""
    actor: Actor = request.META["a2a.visitor"]
    return actor


def sent_path(request: HttpRequest) -> str:
    """The path as it was on the wire, still percent-encoded."""
    return request.META.get("RAW_URI") or quote(request.path)


def printable_path(request: HttpRequest) -> str:
    """The path for a log line or an audit row."""
    return quote(sent_path(request)[:300], safe="/%:@", encoding="latin-1")


def is_oversized(request: HttpRequest) -> bool:
    return int(request.META.get("CONTENT_LENGTH") or 0) > settings.A2A_MAX_BODY_BYTES


def around_request(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        request_id = request.META.get(REQUEST_ID) or str(uuid4())
        address = _client_address(request)
        request.META["a2a.visitor"] = Actor(
            Kind.STRANGER, "stranger", address=address, request_id=request_id
        )
        if is_api(request.path_info):
            request.path_info = request.path_info.removesuffix("/")
            response = get_response(request)
        else:
            too_large = HttpResponse("That form is too large.", "text/plain", status=413)
            response = too_large if is_oversized(request) else get_response(request)
            for name, value in _PAGE_HEADERS.items():
                response[name] = value

        response["X-Request-Id"] = request_id
        response["X-Content-Type-Options"] = "nosniff"
        response.setdefault("Cache-Control", "no-store")
        # No query string and no header: they can hold tokens and signatures.
        log.info(
            "%s %s %s %s %s %.1fms",
            request_id,
            address or "-",
            request.method,
            printable_path(request),
            "waits" if hasattr(response, "waiter") else response.status_code,
            (time.perf_counter() - started) * 1000,
        )
        return response

    return middleware


def _client_address(request: HttpRequest) -> str | None:
    """The nearest address that is not a trusted proxy. Entries beyond it are the client's word."""
    address, is_proxy = _judge(request.META.get("REMOTE_ADDR", ""))
    if is_proxy:
        for entry in reversed(request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")):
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
