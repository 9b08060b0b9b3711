"""What a run can reach through the broker: the API, the routes and the proxy.

Each is imported at its first request, so that a short run loads none of them.
"""

from functools import cache
from typing import TYPE_CHECKING

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.policy.model import Route

if TYPE_CHECKING:
    from a2a_comms.guard.broker.api import Endpoint
    from a2a_comms.guard.broker.http import Exchange


@cache
def api_endpoints() -> "dict[str, Endpoint]":
    from a2a_comms.guard.broker import api, media
    from a2a_comms.guard.hosts import hook_endpoint
    from a2a_comms.guard.memory import access

    return {
        "POST /v1/decide": api.DECIDE,
        "POST /v1/access": api.ACCESS,
        "POST /v1/image": media.IMAGE,
        "POST /v1/speech": media.SPEECH,
        "POST /v1/memory": access.PROPOSE,
        "GET /v1/memory": access.FETCH,
        "POST /v1/hook": hook_endpoint.HOOK,
    }


@cache
def _run_endpoints() -> "dict[str, Endpoint]":
    """Return those of the control socket, and those that only a run has."""
    from a2a_comms.guard.tasks import delegation, progress, questions

    return api_endpoints() | {
        "POST /v1/progress": progress.PROGRESS,
        "POST /v1/ask-owner": questions.ASK_OWNER,
        "POST /v1/wait": questions.WAIT,
        "POST /v1/delegate": delegation.DELEGATE,
    }


def serve_api(caller: Caller, exchange: "Exchange") -> None:
    from a2a_comms.guard.broker import api
    from a2a_comms.guard.tasks import mcp

    if exchange.path == "/mcp":
        mcp.serve(caller, _run_endpoints(), exchange)
    else:
        api.serve(_run_endpoints(), lambda stated: caller, exchange)


def serve_route(caller: Caller, name: str, route: Route, exchange: "Exchange") -> None:
    from a2a_comms.guard.broker import routes

    routes.serve(caller, name, route, exchange)


def serve_proxy(caller: Caller, exchange: "Exchange") -> None:
    from a2a_comms.guard.broker.proxy import Proxy

    Proxy().serve(caller, exchange)
