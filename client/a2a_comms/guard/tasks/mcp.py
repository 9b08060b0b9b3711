"""Offers a run's endpoints as MCP tools at `/mcp`, so that a coding agent finds them by itself.

It speaks the stateless part of MCP's HTTP transport. The official library is not used, since it
needs an event loop, and the broker serves with threads.
"""

import itertools
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any

from a2a_comms import safe_text
from a2a_comms.guard.broker import api, http
from a2a_comms.guard.broker.api import Body, Endpoint
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import Exchange, HttpError
from a2a_comms.guard.tasks import mcp_tools
from a2a_comms.protocol import server_events
from a2a_comms.version import __version__

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
_INVALID_REQUEST, _UNKNOWN_METHOD, _INVALID_PARAMS = -32600, -32601, -32602
# A client gives up on a stream that stays silent.
_HEARTBEAT_SECONDS = 15


def serve(caller: Caller, endpoints: Mapping[str, Endpoint], exchange: Exchange) -> None:
    if exchange.method != "POST":
        raise HttpError(405, "api.unknown", "MCP messages are posted here.")
    tools = mcp_tools.offered_to(caller)
    match message := api.read_json(exchange):
        case {"id": id, "method": "initialize", "params": {"protocolVersion": version}}:
            exchange.answer(200, _result(id, _greeting(version)))
        case {"id": id, "method": "ping"}:
            exchange.answer(200, _result(id, {}))
        case {"id": id, "method": "tools/list"}:
            listed = [{"name": name, **tool} for name, tool in tools.items()]
            exchange.answer(200, _result(id, {"tools": listed}))
        case {"method": "tools/call", "params": {"name": str(name)}, "id": _} if name in tools:
            endpoint = endpoints[f"POST /v1/{name.replace('_', '-')}"]
            headers = [(b"content-type", server_events.MEDIA_TYPE.encode())]
            exchange.stream(200, headers, _call(caller, endpoint, message))
        case {"id": id, "method": "tools/call"}:
            exchange.answer(200, _error(id, _INVALID_PARAMS, "There is no such tool."))
        case {"id": id, "method": _}:
            exchange.answer(200, _error(id, _UNKNOWN_METHOD, "There is no such method."))
        case dict():  # a notification
            exchange.stream(202, [(b"content-length", b"0")], [])
        case _:
            exchange.answer(400, _error(None, _INVALID_REQUEST, "A JSON object is expected."))


def _greeting(version: object) -> Body:
    return {
        "protocolVersion": version if version in _VERSIONS else _VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "a2a-guard", "version": __version__},
    }


def _call(caller: Caller, endpoint: Endpoint, message: Body) -> Iterator[bytes]:
    """Yield signs of life while the endpoint works in another thread, and then its answer."""
    params, outcome = message["params"], Future[tuple[Any, bool]]()

    def work() -> None:
        try:
            answer = api.call(endpoint, lambda stated: caller, params.get("arguments") or {})
        except Exception as error:
            outcome.set_result((http.as_refusal(error).body, True))
        else:
            outcome.set_result((answer, False))

    threading.Thread(target=work, daemon=True).start()
    for beat in itertools.count(1):
        if wait([outcome], _HEARTBEAT_SECONDS).done:
            break
        match params:
            case {"_meta": {"progressToken": token}}:
                progress = {"progressToken": token, "progress": beat}
                yield _event({"method": "notifications/progress", "params": progress})
            case _:
                yield b": waiting\n\n"
    answer, is_error = outcome.result()
    content = [{"type": "text", "text": safe_text.as_json(answer)}]
    yield _event(_result(message["id"], {"content": content, "isError": is_error}))


def _event(message: Body) -> bytes:
    return f"event: message\ndata: {safe_text.as_json({'jsonrpc': '2.0'} | message)}\n\n".encode()


def _result(id: object, result: Body) -> Body:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def _error(id: object, code: int, message: str) -> Body:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}
