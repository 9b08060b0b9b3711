"""The A2A protocol as a door: every request under /a2a/."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings

from a2a.bridge import bindings, cards, legacy, typos
from a2a.bridge.bindings import JsonRpc, Rest
from a2a.bridge.errors import Fault, Kind
from a2a.bridge.files import incoming, links
from a2a.bridge.operations import OPERATIONS, Call
from a2a.http import doors
from a2a.http.doors import Effect, Handler, Operation
from a2a.http.replies import Reply
from a2a.http.requests import READS, Request
from a2a_comms.protocol.a2a.objects import member
from access import agents
from access.models import Agent
from access.names import normalize
from contracts.tasks import requests
from contracts.tasks.requests import Addressee
from core import db, exact_json
from core.actors import SYSTEM
from core.refusals import Code, Refusal, quoted
from core.serializers import parse_uuid

_READING, _SENDING = Operation(Effect.READ), Operation(Effect.SEND)


class Door(doors.Door):
    takes_tokens = True
    if_too_large = "Send a larger file as a url part, or with `a2a ask --attach`."
    _is_large = False
    _agent: Addressee | None = None
    _fault: Refusal | None = None

    def open(self, request: Request, route_name: str | None, arguments: dict[str, Any]) -> None:
        super().open(request, route_name, arguments)
        under_prefix = request.path.removesuffix("/").removeprefix("/a2a").removeprefix("/")
        name, _, path = under_prefix.partition("/")
        path = path.removeprefix("/")  # A client may add "/PATH" to the address with its slash.
        self._agent_name = normalize(name)
        is_rpc = path == "rpc" or (not path and request.method == "POST")
        self._binding = JsonRpc(request) if is_rpc else Rest(path)
        self.bearer_token = request.bearer_token
        self._wants_file = name == links.NAME and request.method in READS
        is_card = path in cards.PATHS or under_prefix in cards.PATHS
        self._wants_card = is_card and request.method in READS
        if self._wants_file:
            self.address_limit = "file", settings.A2A_REQUESTS_PER_MINUTE
        elif self._wants_card and not (self.bearer_token or request.header(b"x-api-key")):
            self.address_limit = "card", settings.A2A_HEALTH_PER_MINUTE

    def route(self) -> Operation:
        """Parse a small body already, so that even a stranger's refusal has the right id and form.

        A fault in it is kept for `bind`, since a wrong credential or a limit is reported first.
        """
        if self._wants_card or self._wants_file:
            return _READING
        self._body = b"" if self.http.method in READS else self.http.body or b""
        if len(self._body) > settings.A2A_MAX_BODY_BYTES:
            self._is_large = True
            return _SENDING
        try:
            self._params = self._binding.read(self.http, self._body)
        except Refusal as fault:
            self._fault = fault
        known = OPERATIONS.get(self._binding.operation)
        return known.operation if known else _READING

    async def bind(self) -> Handler:
        if self._wants_file:
            return partial(links.reply, self.http)
        if self._wants_card:
            return self._card
        if self._fault:
            raise self._fault
        caller, binding = self.authenticated, self._binding
        if self._is_large:
            await db.in_thread(None, self._read_large, caller.body)
        elif caller.body != self._body:
            self._params = binding.read(self.http, caller.body)  # This is the form that was signed.
        typos.check(self._params, is_legacy=binding.is_legacy)
        self._agent = await requests.addressee(self._agent_name)
        if self._agent is None:
            raise _no_agent(self._agent_name)
        method = OPERATIONS[binding.operation]
        params = method.params
        if binding.is_legacy:
            params = legacy.PARAMS.get(binding.operation, params)
        read = partial(params.read, self._params)
        values = await db.in_thread(None, read) if self._is_large else read()
        headers = bindings.extensions(self.http), self.http.header(b"traceparent")
        call = Call(caller, self._agent, binding, *headers, self._is_large)
        return partial(method.handler, call, values)

    def stored_size(self) -> int:
        return len(exact_json.dumps(self._params))

    def audit_details(self) -> dict[str, Any]:
        """Read the ids leniently, so that they are on record whatever else was wrong."""
        operation = self._binding.operation
        details: dict[str, Any] = {"via": "bridge", "operation": operation}
        if self._agent:
            message = member(self._params, "message") if operation.startswith("Send") else None
            task = member(message or self._params, "taskId") or member(self._params, "id")
            details["contract_id"] = parse_uuid(str(member(message, "contextId")).strip())
            if task_id := parse_uuid(str(task).strip()):
                details["task_id"] = str(task_id)
        return details

    def refuse(self, refusal: Refusal) -> Reply:
        return self._binding.refuse(refusal)

    def _read_large(self, body: bytes) -> None:
        incoming.require_small_but_for_parts(body)
        self._params = self._binding.read(self.http, body)
        if not self._binding.operation.startswith("Send"):
            raise incoming.too_large()

    def _card(self) -> Reply:
        if self._agent_name in ("", ".well-known"):
            message = "The address names no agent. Give your client /a2a/NAME/ with its last slash."
            raise Fault(Kind.METHOD, message, code=Code.NOT_FOUND)
        with suppress(Refusal):
            agent = agents.get(SYSTEM, self._agent_name)
            if agent.status != Agent.Status.RETIRED and (self.caller or not agent.is_card_hidden):
                return cards.reply(self.http, agent)
        raise _no_agent(self._agent_name, "" if self.caller else ", or its card needs a token")


def _no_agent(name: str, or_else: str = "") -> Fault:
    return Fault(Kind.METHOD, f"There is no agent {quoted(name)}{or_else}.", code=Code.NOT_FOUND)
