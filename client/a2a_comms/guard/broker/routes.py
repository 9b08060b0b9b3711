"""Passes a run's requests to one upstream, adding a key that the run never sees."""

import base64
import re
from contextlib import nullcontext
from urllib.parse import unquote

from a2a_comms.guard.broker import api, enforcement, lineage, upstreams
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import Exchange, Headers, HttpError
from a2a_comms.guard.broker.route_calls import RouteCall
from a2a_comms.guard.checks import bounded_json, providers
from a2a_comms.guard.checks.tools.calls import Call, Kind, deny
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Route

_MAX_BODY = 32 * 2**20
_CREDENTIALS = [b"authorization", b"x-api-key", b"api-key", b"cookie"]
# These headers are dropped, since some servers let them override the method or the path.
_OVERRIDES = [b"x-http-method-override", b"x-http-method", b"x-method-override"]
_OVERRIDES += [b"x-original-url", b"x-rewrite-url", b"x-forwarded-host"]


def serve(caller: Caller, name: str, route: Route, exchange: Exchange) -> None:
    summary = f"route {name}: {exchange.method} {exchange.path}"
    if not _is_allowed(route, exchange.method, exchange.path):
        verdict = deny("route.unlisted", f"The route '{name}' does not allow this request.")
        raise HttpError.by(enforcement.enforce(caller, verdict, summary))
    # Bodies are held in memory to be checked, so a run gets one large one at a time.
    with caller.large_body_lock if exchange.may_be_large else nullcontext():
        _forward(caller, name, route, exchange, summary)


def _forward(caller: Caller, name: str, route: Route, exchange: Exchange, summary: str) -> None:
    body = exchange.read(_MAX_BODY)
    if reason := providers.refusal_reason(route, body):
        raise HttpError.by(enforcement.enforce(caller, deny("route.provider", reason), summary))
    try:
        credential, secrets = credential_for(route)
    except GuardError as error:
        caller.broker.notices.tell(f"The route '{name}' has no key. {error.message}")
        raise HttpError(502, "route.no_key", f"The broker has no key for '{name}'.") from None
    if (is_bridge := lineage.leads_to_bridge(secrets)) and body:
        try:
            body = lineage.with_parent(caller, body)
        except ValueError as error:
            reason = f"The broker cannot set the task's parent in this body: {str(error)[:200]}."
            verdict = enforcement.enforce(caller, deny("route.parent", reason), summary)
            raise HttpError.by(verdict) from None
        _admit_for_a_peer(caller, summary, body)
    own, dropped = credential, [*_CREDENTIALS, *_OVERRIDES, b"accept-encoding"]
    if is_bridge:
        dropped.append(lineage.HEADER)
    if (is_bridge or route.kind != "http") and body:
        # Force JSON: read as a form or in another charset, the body could get past the check.
        own = [*credential, (b"content-type", b"application/json")]
        dropped.append(b"content-encoding")
    headers = [*upstreams.forwardable(exchange.headers, *dropped, *dict(own)), *own]
    call = RouteCall(caller, name, route, exchange.method, exchange.target)
    with call.send(headers, body) as (response, chunks):
        caller.count(summary, refused=False)
        upstreams.relay(response, exchange, secrets, chunks)


def _admit_for_a_peer(caller: Caller, summary: str, body: bytes) -> None:
    """A body for the bridge reaches another agent, so it passes the wall and supervision."""
    text = body.decode()
    with caller.check_lock:
        denial = enforcement.check_outbound(caller, bounded_json.loads(text))
        verdict = denial or enforcement.preview(caller, Call(Kind.REPLY))
        api.require(enforcement.enforce(caller, verdict, f"{summary} {text}", in_full=True))


def credential_for(route: Route) -> tuple[Headers, list[str]]:
    """Return the header that carries the route's key, and each form in which the key appears."""
    if not route.key:
        return [], []
    value = key = route.key.reveal()
    secrets = [key]
    default = "x-api-key" if route.kind == "anthropic" else "authorization"
    header = (route.header or default).lower()
    if route.user:
        secrets.append(base64.b64encode(f"{route.user}:{key}".encode()).decode())
        value = f"Basic {secrets[-1]}"
    elif header == "authorization" and " " not in key:
        value = f"Bearer {key}"
    return [(header.encode(), value.encode())], secrets


def _is_allowed(route: Route, method: str, raw_path: str) -> bool:
    path, base = unquote(raw_path), route.base_path
    # Servers normalise such paths in different ways, and might serve one that was not matched.
    if not raw_path.startswith(f"{base}/") or re.search(r"/\.\.?(/|$)|//|[\\%;#\x00-\x1f]", path):
        return False
    # To some servers an encoded slash is part of a name, so only a `*` matches one.
    path = unquote(re.sub(r"(?i)%2f", "%252F", raw_path))
    return any(
        spelling.startswith(pattern[:-1]) if pattern.endswith("*") else spelling == pattern
        for allowed, pattern in route.allow
        if allowed == method
        for spelling in (path, path.removeprefix(base))
    )
