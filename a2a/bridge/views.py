"""Every request under /a2a/: who is calling, whether they may, and what is kept of a refusal."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from a2a.api.endpoints import NO_SUCH_ID, READS, Signed
from a2a.bridge import cards, fields, legacy, operations
from a2a.bridge.bindings import JsonRpc, Rest
from a2a.bridge.errors import Fault, Kind
from a2a.bridge.operations import Call, Effect
from a2a.http import unread
from a2a.http.errors import as_refusal
from a2a.middleware import is_oversized, printable_path, visitor
from access import agents
from access.credentials import signatures, tokens
from access.credentials.signatures import Caller
from access.models import Agent
from access.names import tidy
from audit import refusals
from contracts.tasks.requests import Addressee
from core import db
from core.actors import SYSTEM
from core.refusals import Code, Refusal, quoted

_addressees: dict[str, Addressee] = {}


class Door(Signed):
    """It shares the signed API's checks of a signature and of repeated failures."""

    schema = None
    call: Call | None = None

    async def respond(self, request: HttpRequest, arguments: dict[str, Any]) -> HttpResponseBase:
        name, _, path = request.path_info.removeprefix("/a2a").removeprefix("/").partition("/")
        self.http, self.agent_name, self.arguments = request, tidy(name), arguments
        self.binding = JsonRpc(request) if path == "rpc" else Rest(path)
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
        self.token = token if scheme.lower() == "bearer" else ""
        wants_card = path == cards.PATH and request.method in READS
        try:
            if not wants_card:
                response = await self._operation()
            else:
                if self._has_credentials:
                    await self._admit(await self._identify())
                response = await db.in_thread(None, self._card)
        except Exception as error:
            refusal = as_refusal(error, visitor(request).request_id)
            if self._has_credentials or not wants_card:
                refusal = await self.refused(refusal)
            response = self.binding.refuse(refusal)
        return self.for_caller(response)

    def _card(self) -> HttpResponse:
        limit = settings.A2A_HEALTH_PER_MINUTE
        if not self.caller and (refusal := self.limit_address("card", limit)):
            raise refusal
        with suppress(Refusal):
            agent = agents.get(SYSTEM, self.agent_name)
            if agent.status != Agent.Status.RETIRED and (self.caller or not agent.is_card_hidden):
                return cards.response(self.http, agent)
        raise _no_agent(self.agent_name, "" if self.caller else ", or its card needs a token")

    async def _operation(self) -> HttpResponseBase:
        if is_oversized(self.http):
            message = f"The body is larger than the limit of {settings.A2A_MAX_BODY_BYTES} bytes."
            raise Refusal(Code.BODY_TOO_LARGE, message)
        # It is read first, so that even a stranger's refusal has the request's id and form. A
        # fault in it comes last.
        body = b"" if self.http.method in READS else self.http.body
        try:
            params = self.binding.read(self.http, body)
        except Refusal:
            await self._admit(await self._identify())
            raise
        caller = await self._identify()
        nonce = await self._admit(caller)
        if not self.token and caller.body != body:
            params = self.binding.read(self.http, caller.body)  # the form that was signed
        # Only now, since looking for near misses takes time that a stranger must not cost us.
        fields.check(params, is_legacy=self.binding.is_legacy)
        if self.binding.is_legacy:
            params = legacy.params(self.binding.operation, params)

        agent = await _addressee(self.agent_name)
        self.call = Call(caller.actor, agent, self.binding, params, nonce)
        response = await operations.perform(self.call)
        if not self._is_write:
            unread.require_room(response, unread.Reader.of(caller.actor))
        return response

    @property
    def _is_write(self) -> bool:
        name = self.binding.operation
        return bool(name) and operations.OPERATIONS[name].effect is not Effect.READ

    @property
    def _has_credentials(self) -> bool:
        return bool(self.token or self._header("X_API_KEY"))

    async def _identify(self) -> Caller:
        if not self._has_credentials:
            message = "Send `Authorization: Bearer TOKEN`. `a2a token create` makes a token."
            raise Refusal(Code.MISSING_HEADERS, message)
        if self.token:
            stranger = visitor(self.http)
            address, request_id = stranger.address, stranger.request_id or ""
            self.caller = await tokens.verify(self.token, address=address, request_id=request_id)
        else:
            self.caller = await signatures.verify(self._signed_request())
        return self.caller

    async def _admit(self, caller: Caller) -> str:
        """Gives the request's nonce. A token signs none, so the request's id stands in."""
        if not self.token:
            await self.admit(caller, stoppable=self._is_write)
            return self._header("X_NONCE")
        self.allowance, refusal = await tokens.admit(caller, stoppable=self._is_write)
        if refusal:
            raise refusal
        return caller.actor.request_id or ""

    async def _record(self, refusal: Refusal) -> None:
        if self.caller:
            actor, agent_id = self.caller.actor, self.caller.actor.id
        elif found := await tokens.look_up(self.token):
            actor, agent_id = replace(visitor(self.http), key_id=found[0]), found[1].agent_id
        else:
            await super()._record(refusal)
            return
        details: dict[str, Any] = {"via": "bridge", "operation": self.binding.operation}
        if self.call and self.call.contract_id not in (None, NO_SUCH_ID):
            details["contract_id"] = self.call.contract_id
        if self.call and self.call.task_id not in (None, NO_SUCH_ID):
            details["task_id"] = str(self.call.task_id)
        details |= {"method": (self.http.method or "")[:20], "path": printable_path(self.http)}
        record = partial(refusals.record, actor, refusal.code, agent_id=agent_id, **details)
        await db.in_thread(None, record)


async def _addressee(name: str) -> Addressee:
    """An agent keeps its name for good, so what is remembered cannot go stale."""
    if name not in _addressees:
        try:
            agent = await db.in_thread(None, agents.get, SYSTEM, name)
        except Refusal:
            raise _no_agent(name) from None
        _addressees[name] = Addressee(agent.id, agent.name)
    return _addressees[name]


def _no_agent(name: str, or_else: str = "") -> Fault:
    return Fault(Kind.METHOD, f"There is no agent {quoted(name)}{or_else}.", code=Code.NOT_FOUND)
