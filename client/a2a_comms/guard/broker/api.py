"""The broker's API: JSON over HTTP, at a run's A2A_GUARD_URL and on the control socket."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple

from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import Exchange, HttpError
from a2a_comms.guard.checks import bounded_json
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome, Verdict
from a2a_comms.guard.state import allowances
from a2a_comms.protocol import decoding

Body = dict[str, Any]
# Any body may have these fields, but only the control socket uses them to identify the caller.
_IDENTITY = {"profile?": str, "session?": str}


class Endpoint(NamedTuple):
    handle: Callable[[Caller, Body], Any]
    #: The type of each field. A name that ends in "?" may be left out.
    fields: Mapping[str, type | tuple[type, ...]] = {}
    #: True if the endpoint waits for somebody. It then does not hold up the caller's other calls.
    is_relayed: bool = False


def serve(
    endpoints: Mapping[str, Endpoint], identify: Callable[[Body], Caller], exchange: Exchange
) -> None:
    if not (endpoint := endpoints.get(f"{exchange.method} {exchange.path}")):
        raise HttpError(404, "api.unknown", f"The API has only: {', '.join(endpoints)}.")
    exchange.answer(200, call(endpoint, identify, read_json(exchange)))


def read_json(exchange: Exchange) -> Any:
    try:
        return bounded_json.loads(decoding.from_utf8(exchange.read()) or "{}")
    except ValueError as error:
        raise malformed(f"The body is not usable: {error}") from None


def call(endpoint: Endpoint, identify: Callable[[Body], Caller], body: Any) -> Any:
    try:
        check_fields(body, {**_IDENTITY, **endpoint.fields})
    except ValueError as error:
        raise malformed(f"The body is not usable: {error}") from None
    caller = identify(body)
    own = {name: value for name, value in body.items() if f"{name}?" not in _IDENTITY}
    with nullcontext() if endpoint.is_relayed else caller.check_lock:
        return endpoint.handle(caller, own)


def malformed(message: str) -> HttpError:
    return HttpError(400, "call.malformed", message)


def check_fields(value: Any, fields: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless `value` has these fields. Remove optional ones that are null."""
    if not isinstance(value, dict):
        raise ValueError("a JSON object is expected")
    kinds = {name.removesuffix("?"): kind for name, kind in fields.items()}
    for name in list(value):
        if name not in kinds:
            raise ValueError(f"'{name[:40]}' is not one of its fields: {', '.join(kinds)}")
        if value[name] is None and name not in fields:
            del value[name]
        elif not isinstance(value[name], kinds[name]):
            raise ValueError(f"'{name}' has the wrong type")
    if missing := [name for name in fields if name in kinds and name not in value]:
        raise ValueError(f"'{missing[0]}' is missing")


def require(verdict: Verdict) -> None:
    if not verdict.permits:
        raise HttpError.by(verdict)


def spend(caller: Caller, allowance: str) -> None:
    """Count one use against the profile's `per_hour` limit, or refuse with a 429."""
    limit = getattr(caller.profile.per_hour, allowance)
    if wait := allowances.spend(caller.broker.database, caller.session.profile, allowance, limit):
        caller.record("limit", {"allowance": allowance, "limit": limit}, redact=False)
        caller.count(allowance, refused=True)
        message = f"The limit of {limit} an hour for {allowance} is reached."
        raise HttpError(429, f"limit.{allowance}", message, retry_after=wait)


def verdict_body(caller: Caller, verdict: Verdict) -> Body:
    body = {"verdict": verdict.outcome, "rule": verdict.rule, "reason": verdict.reason}
    if verdict.request:
        body["request"] = verdict.request
    # The grant's path shows where symbolic links lead, which a sandbox must not learn by asking.
    if verdict.grant and verdict.outcome == Outcome.ASK and not caller.profile.is_sandboxed:
        body["grant"] = str(verdict.grant.path)
    return body


def _decide(caller: Caller, body: Body) -> Body:
    lists = {name: tuple(body.get(name, ())) for name in ("paths", "patterns")}
    if body["kind"] not in set(Kind) or any(
        not isinstance(each, str) for items in lists.values() for each in items
    ):
        kinds = ", ".join(Kind)
        raise malformed(f"Paths are text, and 'kind' is one of: {kinds}.")
    body |= {**lists, "kind": Kind(body["kind"])}
    return verdict_body(caller, enforcement.judge(caller, Call(**body)))


def _access(caller: Caller, body: Body) -> Body:
    if (mode := body.get("mode", "read")) not in ("read", "write"):
        raise malformed("'mode' is read or write.")
    call = Call(Kind(mode), paths=(body["path"],))
    return verdict_body(caller, enforcement.judge(caller, call, why=body.get("why", "")[:500]))


DECIDE = Endpoint(
    _decide,
    {"kind": str, "paths?": list, "patterns?": list, "input?": object}
    | dict.fromkeys(["tool?", "command?", "url?", "cwd?"], str),
)
ACCESS = Endpoint(_access, {"path": str, "mode?": str, "why?": str})
