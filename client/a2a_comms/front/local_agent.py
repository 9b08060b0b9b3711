"""A client for the owner's own A2A server, which is never sent the platform's key."""

import logging
from contextlib import suppress
from typing import Self
from uuid import uuid4

import httpx

from a2a_comms import safe_text
from a2a_comms.front import versions
from a2a_comms.front.versions import TaskSnapshot
from a2a_comms.protocol import address, exact_json
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.protocol.parts import Part
from a2a_comms.sdk.errors import BadResponse, Unreachable
from a2a_comms.sdk.transport import calls, retries
from a2a_comms.sdk.transport.connection import open_pool

log = logging.getLogger("a2a_comms")

CARD_PATH = "/.well-known/agent-card.json"

_QUICK_SECONDS = 30
_CONNECT_SECONDS = 5
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, httpx.InvalidURL)


class LocalAgentError(A2AError):
    """The server refused a call or gave no usable answer."""

    def __init__(self, message: str, *, will_pass: bool = False) -> None:
        super().__init__(message)
        #: Whether the call may simply be made again.
        self.will_pass = will_pass


class LocalAgent:
    """The owner's A2A server. Entering a `with` block reads its card. Threads may share it."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.origin, self._base = _split(url)
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInput("The local server's token must be one line of ASCII text.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __enter__(self) -> Self:
        self._http = open_pool(httpx.Client, httpx.HTTPTransport, self.origin)
        try:
            self._read_card()
        except BaseException:
            self._http.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def send(self, parts: list[Part], seconds: float, **fields: object) -> TaskSnapshot:
        """Send a message. A server that answers without a task blocks until it has the answer."""
        request = self.protocol.send(calls.without_none(**fields), parts)
        return self._call(request, seconds, is_repeatable=False)

    def get(self, task_id: str) -> TaskSnapshot:
        return self._call(self.protocol.get(task_id), _QUICK_SECONDS)

    def abandon(self, task_id: str | None) -> None:
        """Cancel a task if that can be done: it may have ended, or not be cancellable."""
        if task_id:
            with suppress(LocalAgentError):
                self._call(self.protocol.cancel(task_id), _QUICK_SECONDS)
                log.info("Cancelled the server's task %s.", safe_text.one_line(task_id))

    def _read_card(self) -> None:
        url = self._base + CARD_PATH
        try:
            response = self._http.get(url, headers=self._headers, timeout=_QUICK_SECONDS)
        except httpx.RequestError as error:
            raise Unreachable(f"Cannot fetch {url}: {_cause(error)}.") from None
        if response.status_code != 200:
            raise BadResponse(f"{url} answers {response.status_code}, not with an agent's card.")
        try:
            card = response.json()
            self.name, chosen = str(card["name"]), versions.choose(card)
            if chosen is None:
                raise BadResponse(f"The card at {url} offers no JSON-RPC in A2A 1.0 or 0.3.")
            self.protocol, interface = chosen
            # A card often names a public host. Only its path is taken.
            path = httpx.URL(interface["url"]).raw_path
            self.endpoint = httpx.URL(self.origin).copy_with(raw_path=path)
        except _MISSHAPEN:
            raise BadResponse(f"{url} is not an agent's card.") from None
        self._tenant = calls.without_none(tenant=interface.get("tenant") or None)

    def _call(
        self, request: versions.Request, seconds: float, *, is_repeatable: bool = True
    ) -> TaskSnapshot:
        method, params = request
        body = {"jsonrpc": "2.0", "id": str(uuid4()), "method": method}
        headers = {"Content-Type": "application/json", "A2A-Version": self.protocol.version}
        try:
            response = self._http.post(
                self.endpoint,
                content=safe_text.as_json(body | {"params": params | self._tenant}).encode(),
                headers=headers | self._headers,
                timeout=httpx.Timeout(seconds, connect=_CONNECT_SECONDS),
            )
        except httpx.RequestError as error:
            was_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            message = f"{method} got no answer from {self.origin}: {_cause(error)}."
            raise LocalAgentError(message, will_pass=is_repeatable or was_unsent) from None
        status = response.status_code
        try:
            answer = exact_json.loads(response.text)
            if not (refusal := answer.get("error")):
                return self.protocol.read(answer["result"])
            fault = f"was refused: {safe_text.cut(safe_text.as_json(refusal), 500)}"
        except _MISSHAPEN:
            fault = f"got HTTP {status}, with no task or message."
        # Only after a 429 or a 503 is it sure that the server has not acted on the call.
        will_pass = retries.is_transient_status(status) if is_repeatable else status in (429, 503)
        raise LocalAgentError(f"{method} {fault}", will_pass=will_pass)


def _split(url: str) -> tuple[str, str]:
    """Return the origin, and the base address under which the agent card is found."""
    scheme, mark, rest = url.strip().rpartition("://")
    host, _, path = rest.partition("/")
    try:
        origin = address.origin(f"{scheme}{mark}{host}")
        base = httpx.URL(f"{origin}/{path}".rstrip("/").removesuffix(CARD_PATH))
    except (InvalidInput, httpx.InvalidURL):
        base = None
    if base is None or base.query or base.fragment:
        # The text is not quoted back, since it may hold a password.
        raise InvalidInput("URL must look like http://HOST:PORT/PATH, with no query or user.")
    return origin, str(base)


def _cause(error: httpx.RequestError) -> str:
    return str(error).rstrip(".") or type(error).__name__
