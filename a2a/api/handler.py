"""Takes an API request to its view. Django's handler would add only what pages need."""

from functools import lru_cache

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponseBase
from django.urls import ResolverMatch, resolve

from a2a.middleware import ENDPOINT


def takes(path: str) -> bool:
    """Django's handler must get no path of an `async` view: it would start a second event loop.

    The `$` of a URL pattern also matches before a last line feed.
    """
    if path.startswith(("/api/", "/a2a/", "/.well-known/")):
        return True
    return path.removesuffix("\n") in ("/api", "/a2a", "/.well-known")


async def respond(request: WSGIRequest) -> HttpResponseBase:
    """Every API path has a view, which is `async` and turns its own faults into an answer."""
    request.path_info = request.path_info.removesuffix("/")
    match = request.resolver_match = _resolve(request.path_info)
    request.META[ENDPOINT] = match.func.__name__
    response: HttpResponseBase = await match.func(request, **match.kwargs)
    return response


def _resolve(path: str) -> ResolverMatch:
    return _resolve_often(path) if len(path) < 200 else resolve(path)


_resolve_often = lru_cache(maxsize=2048)(resolve)
