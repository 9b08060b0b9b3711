"""Sets the parent of each task that a run opens, which it can do only by a route to the bridge."""

from collections.abc import Iterable

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks import bounded_json
from a2a_comms.protocol import exact_json, trace_context
from a2a_comms.protocol.a2a.objects import Object, without_parent

#: A run's own value of this header is dropped, since the bridge would take a parent from it.
HEADER = trace_context.HEADER.encode()

_TOKEN_PREFIX = "a2at_"  # noqa: S105


def leads_to_bridge(secrets: Iterable[str]) -> bool:
    """Whether a route's key is a token of the platform. Its address could have many spellings."""
    return any(_TOKEN_PREFIX in each for each in secrets)


def with_parent(caller: Caller, body: bytes) -> bytes:
    """Return the body with the run's task as its only parent, or raise `ValueError`."""
    call = bounded_json.loads(body.decode())
    if not isinstance(call, dict):
        raise ValueError("a JSON object is expected")
    # JSON-RPC has the request under `params`, and the other binding has it as the body.
    for request in (call, call.get("params")):
        if isinstance(request, dict) and isinstance(request.get("message"), dict):
            _set_parent(request, caller.task_id)
    return exact_json.dumps(call).encode()


def _set_parent(request: Object, task_id: str | None) -> None:
    for holder in (request, request["message"]):
        if isinstance(holder.get("metadata"), dict):
            holder["metadata"] = without_parent(holder["metadata"])
        elif holder.get("metadata") is not None:
            raise ValueError("'metadata' must be an object")
    if task_id:
        request["metadata"] = (request.get("metadata") or {}) | {"parentTaskId": task_id}
