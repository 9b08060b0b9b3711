"""JSON-RPC and REST: which operation a request asks for, and how its answer is written."""

import re
from abc import ABC, abstractmethod
from typing import Any

from a2a.bridge import errors, legacy
from a2a.bridge.errors import Fault, Kind
from a2a.http.replies import JSON, Reply
from a2a.http.requests import Request
from a2a_comms.protocol.a2a.objects import Object
from core import chunks, exact_json
from core.chunks import Body
from core.refusals import Code, Refusal, quoted

EVENT_STREAM = "text/event-stream; charset=utf-8"
A2A_JSON = "application/a2a+json"
CURRENT, LEGACY = "1.0", "0.3"

_CONFIGS = "tasks/(?P<taskId>[^/]+)/pushNotificationConfigs"
_ROUTES = [
    (methods.split(), re.compile(pattern), operation)
    for methods, pattern, operation in (
        ("POST", "message:send", "SendMessage"),
        ("POST", "message:stream", "SendStreamingMessage"),
        ("GET POST", "tasks/(?P<id>[^/]+):subscribe", "SubscribeToTask"),
        ("POST", "tasks/(?P<id>[^/]+):cancel", "CancelTask"),
        ("GET", "tasks/(?P<id>[^/:]+)", "GetTask"),
        ("GET", "tasks", "ListTasks"),
        ("POST", _CONFIGS, "CreateTaskPushNotificationConfig"),
        ("GET", _CONFIGS, "ListTaskPushNotificationConfigs"),
        ("GET", f"{_CONFIGS}/(?P<id>.+)", "GetTaskPushNotificationConfig"),
        ("DELETE", f"{_CONFIGS}/(?P<id>.+)", "DeleteTaskPushNotificationConfig"),
        ("GET", "extendedAgentCard", "GetExtendedAgentCard"),
    )
]
_METHODS = {operation for _, _, operation in _ROUTES}
_STREAMS = ("SendStreamingMessage", "SubscribeToTask")
# JSON may hold these as they are, but some readers of a stream take them for the end of a line.
_LINE_ENDS = re.compile("[\x85\u2028\u2029]")


def version(request: Request) -> str:
    """Return the major and minor version that the request asks for, or the empty string."""
    given = request.header(b"a2a-version").strip()
    if not given and request.query_string:
        spellings = (request.query.get(name, "").strip() for name in ("A2A-Version", "a2a-version"))
        given = next(filter(None, spellings), "")
    return ".".join(f"{given}.0".split(".")[:2]) if given else ""


def extensions(request: Request) -> list[str]:
    """Return the extensions that the request asks for, by the header of either version."""
    given = request.headers.get(b"a2a-extensions") or request.headers.get(b"x-a2a-extensions")
    return given.decode(errors="replace").replace(",", " ").split() if given else []


class Binding(ABC):
    """One form of the protocol. It lives as long as a stream, so it does not keep the request."""

    operation = ""  # This is the operation's name in A2A 1.0, once it is known.
    is_legacy = False
    content_type = JSON

    @abstractmethod
    def read(self, request: Request, body: bytes) -> Object: ...

    @abstractmethod
    def body(self, result: Object, *, is_final: bool = False) -> Body: ...

    @abstractmethod
    def error_frame(self, refusal: Refusal) -> bytes: ...

    @abstractmethod
    def refuse(self, refusal: Refusal) -> Reply: ...

    def frame(self, event: Object, *, is_final: bool = False) -> Body:
        body = self.body(event, is_final=is_final)
        if isinstance(body, bytes):
            return _frame(body)
        return chunks.concatenated(b"data: ", map(as_one_line, body), b"\n\n")


class Rest(Binding):
    content_type = A2A_JSON

    def __init__(self, path: str) -> None:
        self._path = path

    def read(self, request: Request, body: bytes) -> Object:
        _served_version(request, CURRENT)
        for methods, pattern, operation in _ROUTES:
            if request.method in methods and (match := pattern.fullmatch(self._path)):
                self.operation = operation
                if request.method == "POST":
                    given = _as_params(_parsed(request, body) if body.strip() else {})
                else:
                    given = request.query
                return given | match.groupdict()
        raise Fault(
            Kind.METHOD,
            f"There is no operation {request.method} {quoted('/' + self._path)}. An agent's card "
            "is at /a2a/NAME/.well-known/agent-card.json, and JSON-RPC at /a2a/NAME/rpc.",
            code=Code.NOT_FOUND,
        )

    def body(self, result: Object, *, is_final: bool = False) -> Body:
        return chunks.as_json(result)

    def error_frame(self, refusal: Refusal) -> bytes:
        return b"event: error\n" + _frame(exact_json.dumps(errors.rest_body(refusal)))

    def refuse(self, refusal: Refusal) -> Reply:
        status = errors.type_of(refusal).http_status
        reply = errors.render(refusal, errors.rest_body(refusal), status)
        reply.content_type = self.content_type
        return reply


class JsonRpc(Binding):
    _id: Any = None

    def __init__(self, request: Request) -> None:
        # If the body is too large or cannot be read, only the headers tell how to word the error.
        takes_a_stream = "text/event-stream" in request.header(b"accept")
        self._seems_a_legacy_stream = takes_a_stream and b"a2a-version" not in request.headers

    def read(self, request: Request, body: bytes) -> Object:
        if request.method != "POST":
            raise Fault(Kind.REQUEST, "JSON-RPC takes only POST.", code=Code.METHOD_NOT_ALLOWED)
        call = _parsed(request, body)
        if not isinstance(call, dict):
            raise Fault(Kind.REQUEST, "The body must be one JSON-RPC request; no batch is taken.")
        if isinstance(call.get("id"), dict | list | bool):
            raise Fault(Kind.REQUEST, "id must be a string or a number.")
        self._id, method = call.get("id"), call.get("method")
        if call.get("jsonrpc") != "2.0" or not isinstance(method, str):
            raise Fault(Kind.REQUEST, 'A request needs "jsonrpc": "2.0" and a method.')

        # The two versions share no method names, so the method tells the version if none is given.
        asked = _served_version(request, CURRENT, LEGACY)
        if method in _METHODS and asked != LEGACY:
            self.operation = method
        elif method in legacy.METHODS and asked != CURRENT:
            self.operation, self.is_legacy = legacy.METHODS[method], True
        else:
            message = f"A2A {asked or CURRENT} has no method {quoted(method)}."
            raise Fault(Kind.METHOD, message, code=Code.NOT_FOUND)
        return _as_params({} if call.get("params") is None else call["params"])

    def body(self, result: Object, *, is_final: bool = False) -> Body:
        shown = (
            legacy.result(self.operation, result, is_final=is_final) if self.is_legacy else result
        )
        return chunks.as_json({"jsonrpc": "2.0", "id": self._id, "result": shown})

    def error_frame(self, refusal: Refusal) -> bytes:
        return _frame(exact_json.dumps(errors.rpc_body(refusal, self._id)))

    def refuse(self, refusal: Refusal) -> Reply:
        status = 401 if errors.type_of(refusal).http_status == 401 else 200
        reply = errors.render(refusal, errors.rpc_body(refusal, self._id), status)
        is_legacy_stream = self.is_legacy and self.operation in _STREAMS
        if is_legacy_stream or (self._seems_a_legacy_stream and not self.operation):
            # Given plain JSON, a 0.3 client reports only that the content type is wrong.
            reply.body, reply.content_type = self.error_frame(refusal), EVENT_STREAM
        return reply


def _parsed(request: Request, body: bytes) -> Any:
    media_type = request.header(b"content-type").partition(";")[0].strip().lower()
    if media_type not in (JSON, A2A_JSON, ""):
        message = f"Content-Type must be {JSON} or {A2A_JSON}, not {quoted(media_type)}."
        raise Fault(Kind.CONTENT_TYPE, message)
    return exact_json.loads(body)


def _as_params(value: Any) -> Object:
    if not isinstance(value, dict):
        raise Fault(Kind.PARAMS, "params must be an object.", field="params")
    return value


def _served_version(request: Request, *served: str) -> str:
    asked = version(request)
    if asked and asked not in served:
        message = f"This address speaks A2A {' and '.join(served)}, not {quoted(asked)}."
        raise Fault(Kind.VERSION, message)
    return asked


def _frame(data: bytes) -> bytes:
    return b"data: " + as_one_line(data) + b"\n\n"


def as_one_line(data: bytes) -> bytes:
    return _LINE_ENDS.sub(lambda end: f"\\u{ord(end[0]):04x}", data.decode()).encode()
