"""A client for the owner's own A2A server, which is never sent the platform's key."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self
from urllib.parse import quote
from uuid import uuid4

import httpx

from a2a_comms import safe_text
from a2a_comms.front import event_stream, versions
from a2a_comms.front.event_stream import EventStream
from a2a_comms.front.local_task import LocalTask
from a2a_comms.protocol import address, decoding, exact_json, server_events, trace_context
from a2a_comms.protocol.a2a.objects import Object
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk.errors import BadResponse, Unreachable
from a2a_comms.sdk.transport import calls, retries
from a2a_comms.sdk.transport.connection import open_pool

# A2A 0.2 has the card at the second of these.
CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")

_QUICK_SECONDS = 30
_CONNECT_SECONDS = 5
# Each task's stream holds a connection, and `--at-once` already bounds the tasks.
_POOL_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)
_WHOLE_HISTORY = 100_000  # Some servers give no history unless a length is asked for.
_NOT_OFFERED = (-32601, -32004)
_URI_MARKS = ":/?#[]@!$&'()*+;=%"
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, httpx.InvalidURL)


class LocalAgentError(A2AError):
    """The server refused a call or gave no usable answer."""

    def __init__(self, message: str, *, will_pass: bool = False, number: object = None) -> None:
        super().__init__(message)
        #: Whether the call may simply be made again.
        self.will_pass = will_pass
        #: The code of the server's JSON-RPC error, or else its HTTP status.
        self.number = number


class Request(NamedTuple):
    """A message, with what its send says beside it."""

    message: Object
    metadata: Object
    output_modes: list[str]
    extensions: list[str]


class LocalAgent:
    """The owner's A2A server. Entering a `with` block reads its card. Threads may share it."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.origin, self._base = _split(url)
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInput("The local server's token must be one line of ASCII text.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __enter__(self) -> Self:
        pool = partial(httpx.Client, limits=_POOL_LIMITS)
        self._http = open_pool(pool, partial(httpx.HTTPTransport, limits=_POOL_LIMITS), self.origin)
        try:
            self._read_card()
        except BaseException:
            self._http.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def new_task(self, id: str | None, platform_id: str | None) -> LocalTask:
        return LocalTask(id, self.protocol.read_part, platform_id)

    def send(self, request: Request, task: LocalTask, seconds: float) -> EventStream | None:
        """Send a message, and update `task` with the first word of it. A stream has any more.

        A server that answers without a task blocks until it has the answer.
        """
        params = self.protocol.send(request.message, request.output_modes)
        params |= {"metadata": request.metadata} if request.metadata else {}
        extensions = ",".join(quote(each, safe=_URI_MARKS) for each in request.extensions)
        headers = {self.protocol.extensions_header: extensions} if extensions else {}
        if self.streams:
            try:
                return self._stream(params, headers, task, seconds)
            except LocalAgentError as fault:
                if fault.number not in _NOT_OFFERED:
                    raise
        self._call("SendMessage", params, task, headers, seconds)
        return None

    def follow(self, stream: EventStream, task: LocalTask, seconds: float) -> None:
        """Update `task` with the stream's next event, if one comes in time."""
        if event := stream.next(seconds):
            self._read("SendStreamingMessage", event, task)

    def refresh(self, task: LocalTask, *, with_history: bool = False) -> None:
        length = _WHOLE_HISTORY if with_history else self.protocol.least_history
        self._call("GetTask", {"id": task.id, "historyLength": length}, task)

    def has_task(self, task: LocalTask) -> bool:
        asked_for = task.id
        try:
            self.refresh(task)
        except LocalAgentError as fault:
            if fault.will_pass:
                raise
            return False
        return task.id == asked_for

    def cancel(self, task: LocalTask) -> None:
        self._call("CancelTask", {"id": task.id}, task)

    def _read_card(self) -> None:
        url, response = self._fetch_card()
        try:
            self.card: Object = response.json()
            self.name, chosen = str(self.card["name"]), versions.choose(self.card)
            if chosen is None:
                raise BadResponse(f"The card at {url} offers no JSON-RPC in A2A 1.0, 0.3 or 0.2.")
            self.protocol, interface = chosen
            self.streams = bool((self.card.get("capabilities") or {}).get("streaming"))
            # A card often names a public host. Only its path is taken.
            path = httpx.URL(interface["url"]).raw_path
            self.endpoint = httpx.URL(self.origin).copy_with(raw_path=path)
        except _MISSHAPEN:
            raise BadResponse(f"{url} is not an agent's card.") from None
        self._tenant = calls.without_none(tenant=interface.get("tenant") or None)

    def _fetch_card(self) -> tuple[str, httpx.Response]:
        faults = []
        for url in (self._base + path for path in CARD_PATHS):
            try:
                response = self._http.get(url, headers=self._headers, timeout=_QUICK_SECONDS)
            except httpx.RequestError as error:
                raise Unreachable(f"Cannot fetch {url}: {_cause(error)}.") from None
            if response.status_code == 200:
                return url, response
            faults.append(f"{url} answers {response.status_code}, not with an agent's card.")
        raise BadResponse(faults[0])

    def _call(
        self,
        operation: str,
        params: Object,
        task: LocalTask,
        headers: Mapping[str, str] = {},
        seconds: float = _QUICK_SECONDS,
    ) -> None:
        options = self._options(operation, params, task, headers, seconds)
        with self._reaching(operation):
            response = self._http.post(self.endpoint, **options)
        self._read(operation, response.content, task, response.status_code)

    def _stream(
        self, params: Object, headers: Mapping[str, str], task: LocalTask, seconds: float
    ) -> EventStream | None:
        operation = "SendStreamingMessage"
        headers = {**headers, **event_stream.HEADERS}
        options = self._options(operation, params, task, headers, seconds)
        request = self._http.build_request("POST", self.endpoint, **options)
        with self._reaching(operation):
            response = self._http.send(request, stream=True)
            if server_events.MEDIA_TYPE not in response.headers.get("Content-Type", ""):
                self._read(operation, response.read(), task, response.status_code)
                return None
            stream = EventStream(response)
        try:
            self._read(operation, stream.first, task, response.status_code)
        except BaseException:
            stream.close()
            raise
        return stream

    def _options(
        self,
        operation: str,
        params: Object,
        task: LocalTask,
        headers: Mapping[str, str],
        seconds: float,
    ) -> dict[str, Any]:
        call = {"jsonrpc": "2.0", "id": str(uuid4()), "method": self.protocol.method(operation)}
        usual = {"Content-Type": "application/json", "A2A-Version": self.protocol.version}
        if task.platform_id:
            usual[trace_context.HEADER] = trace_context.traceparent(task.platform_id)
        return {
            "content": exact_json.dumps(call | {"params": params | self._tenant}).encode(),
            "headers": {**usual, **headers, **self._headers},
            "timeout": httpx.Timeout(seconds, connect=_CONNECT_SECONDS),
        }

    @contextmanager
    def _reaching(self, operation: str) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            was_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            method = self.protocol.method(operation)
            message = f"{method} got no answer from {self.origin}: {_cause(error)}."
            will_pass = was_unsent or _is_repeatable(operation)
            raise LocalAgentError(message, will_pass=will_pass) from None

    def _read(self, operation: str, body: bytes, task: LocalTask, status: int = 200) -> None:
        """Update `task` with the result in a JSON-RPC response, or raise its error."""
        number: object = status
        try:
            answer = exact_json.loads(decoding.from_utf8(body))
            if not (refusal := answer.get("error")):
                task.update(answer["result"], is_streamed=operation == "SendStreamingMessage")
                return
            fault = f"was refused: {safe_text.cut(safe_text.as_json(refusal), 500)}"
            number = refusal["code"] if status != 413 else status
        except _MISSHAPEN as error:
            fault = f"got HTTP {status}, with no valid task or message: {error!r:.200}"
        # Only after a 429 or a 503 is it sure that the server has not acted on the call.
        may_repeat = _is_repeatable(operation) and retries.is_transient_status(status)
        message = f"{self.protocol.method(operation)} {fault}"
        raise LocalAgentError(message, will_pass=may_repeat or status in (429, 503), number=number)


def _is_repeatable(operation: str) -> bool:
    return not operation.startswith("Send")


def _split(url: str) -> tuple[str, str]:
    """Return the origin, and the base address under which the agent card is found."""
    scheme, mark, rest = url.strip().rpartition("://")
    host, _, path = rest.partition("/")
    try:
        origin = address.origin(f"{scheme}{mark}{host}")
        given = f"{origin}/{path}".rstrip("/")
        base = httpx.URL(min(map(given.removesuffix, CARD_PATHS), key=len))
    except (InvalidInput, httpx.InvalidURL):
        base = None
    if base is None or base.query or base.fragment:
        # The text is not quoted back, since it may hold a password.
        raise InvalidInput("URL must look like http://HOST:PORT/PATH, with no query or user.")
    return origin, str(base)


def _cause(error: httpx.RequestError) -> str:
    return str(error).rstrip(".") or type(error).__name__
