"""Sets the parent of each task that a run opens, which it can do only by a route to the bridge."""

from collections.abc import Iterable
from typing import Any

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import Headers
from a2a_comms.guard.checks import bounded_json
from a2a_comms.protocol import exact_json, trace_context

#: A run's own values of these headers are dropped.
HEADERS = (trace_context.HEADER.encode(), b"tracestate")

_TOKEN_PREFIX = "a2at_"  # noqa: S105
_PARENT = "parentTaskId"


def leads_to_bridge(secrets: Iterable[str]) -> bool:
    """Whether a route's key is a token of the platform. Its address could have many spellings."""
    return any(_TOKEN_PREFIX in each for each in secrets)


def headers(caller: Caller) -> Headers:
    if not caller.task_id:
        return []
    return [(HEADERS[0], trace_context.traceparent(caller.task_id).encode())]


def with_parent(caller: Caller, body: bytes) -> bytes:
    """Return the body with the run's task as its only parent, or raise `ValueError`.

    The header alone would not do, since the bridge prefers a parent that the body names.
    """
    call = bounded_json.loads(body.decode())
    if not isinstance(call, dict):
        raise ValueError("a JSON object is expected")
    # JSON-RPC has the request under `params`, and the other binding has it as the body.
    for request in (call, call.get("params")):
        if isinstance(request, dict) and isinstance(request.get("message"), dict):
            _set_parent(request, caller.task_id)
    return exact_json.dumps(call).encode()


def _set_parent(request: dict[str, Any], task_id: str | None) -> None:
    message = request["message"]
    for holder in (request, message):
        if not isinstance(metadata := holder.get("metadata") or {}, dict):
            raise ValueError("'metadata' must be an object")
        metadata.pop(_PARENT, None)
    if task_id and not (message.get("taskId") or message.get("task_id")):  # that is a follow-up
        request["metadata"] = (request.get("metadata") or {}) | {_PARENT: task_id}
