"""The A2A protocol as a door: every request under /a2a/."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings

from a2a.bridge import cards, legacy, typos
from a2a.bridge.bindings import JsonRpc, Rest
from a2a.bridge.errors import Fault, Kind
from a2a.bridge.operations import OPERATIONS, Call
from a2a.bridge.protojson import member
from a2a.http import doors
from a2a.http.doors import Effect, Handler, Operation
from a2a.http.replies import Reply
from a2a.http.requests import READS, Request
from access import agents
from access.models import Agent
from access.names import normalize
from contracts.tasks import requests
from contracts.tasks.requests import Addressee
from core import exact_json
from core.actors import SYSTEM
from core.refusals import Code, Refusal, quoted
from core.serializers import parse_uuid

_READING = Operation(Effect.READ)


class Door(doors.Door):
    takes_tokens = True
    _agent: Addressee | None = None
    _fault: Refusal | None = None

    def open(self, request: Request, route_name: str | None, arguments: dict[str, Any]) -> None:
        super().open(request, route_name, arguments)
        under_prefix = request.path.removesuffix("/").removeprefix("/a2a").removeprefix("/")
        name, _, path = under_prefix.partition("/")
        self._agent_name = normalize(name)
        self._binding = JsonRpc(request) if path == "rpc" else Rest(path)
        self.bearer_token = request.bearer_token
        self._wants_card = path == cards.PATH and request.method in READS
        if self._wants_card and not (self.bearer_token or request.header(b"x-api-key")):
            self.address_limit = "card", settings.A2A_HEALTH_PER_MINUTE

    def route(self) -> Operation:
        """Parse the body already, so that even a stranger's refusal has the right id and form.

        A fault in it is kept for `bind`, since a wrong credential or a limit is reported first.
        """
        if not self._wants_card:
            self._body = b"" if self.http.method in READS else self.http.body or b""
            try:
                self._params = self._binding.read(self.http, self._body)
            except Refusal as fault:
                self._fault = fault
        known = OPERATIONS.get(self._binding.operation)
        return known.operation if known else _READING

    async def bind(self) -> Handler:
        if self._wants_card:
            return self._card
        if self._fault:
            raise self._fault
        caller, binding = self.authenticated, self._binding
        if caller.body != self._body:
            self._params = binding.read(self.http, caller.body)  # This is the form that was signed.
        typos.check(self._params, is_legacy=binding.is_legacy)
        self._agent = await requests.addressee(self._agent_name)
        if self._agent is None:
            raise _no_agent(self._agent_name)
        method = OPERATIONS[binding.operation]
        if binding.is_legacy:
            values = legacy.read(binding.operation, self._params, method.params)
        else:
            values = method.params.read(self._params)
        return partial(method.handler, Call(caller, self._agent, binding), values)

    def stored_size(self) -> int:
        return len(exact_json.dumps(self._params))

    def audit_details(self) -> dict[str, Any]:
        """Read the ids leniently, so that they are on record whatever else was wrong."""
        operation = self._binding.operation
        details: dict[str, Any] = {"via": "bridge", "operation": operation}
        if self._agent:
            message = member(self._params, "message") if operation.startswith("Send") else None
            task = member(
                message or self._params, "taskId" if message or "Push" in operation else "id"
            )
            details["contract_id"] = parse_uuid(str(member(message, "contextId")).strip())
            if task_id := parse_uuid(str(task).strip()):
                details["task_id"] = str(task_id)
        return details

    def refuse(self, refusal: Refusal) -> Reply:
        return self._binding.refuse(refusal)

    def _card(self) -> Reply:
        with suppress(Refusal):
            agent = agents.get(SYSTEM, self._agent_name)
            if agent.status != Agent.Status.RETIRED and (self.caller or not agent.is_card_hidden):
                return cards.reply(self.http, agent)
        raise _no_agent(self._agent_name, "" if self.caller else ", or its card needs a token")


def _no_agent(name: str, or_else: str = "") -> Fault:
    return Fault(Kind.METHOD, f"There is no agent {quoted(name)}{or_else}.", code=Code.NOT_FOUND)
