"""What every endpoint does around its handler, so that no handler can forget a check."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from redis import RedisError
from rest_framework.views import APIView

from a2a.api import query, repeats
from a2a.api.openapi import UUID_ARGUMENTS
from a2a.http import errors, outages, throttle, unread
from a2a.middleware import is_oversized, printable_path, sent_path, visitor
from access import idempotency, rate_limits
from access.credentials import recent_keys, signatures
from access.credentials.signatures import Caller, SignedRequest
from audit import refusals
from core import db, exact_json
from core.actors import Actor
from core.refusals import Allowance, Code, RateLimited, Refusal, SetupError, quoted
from core.serializers import parse_uuid

log = logging.getLogger(__name__)

Handler = Callable[[], Any]

READS = ("GET", "HEAD")
NO_SUCH_ID = UUID(int=0)  # stands in for a malformed id, which is then unknown like any other
# An agent's refused writes leave a receipt, up to this many times its requests a minute.
REFUSED_MULTIPLE = 2

# Each has threads of its own, or a database that hangs would have healthy processes restarted.
PROBE_THREADS = 2
PROBES = {name: ThreadPoolExecutor(PROBE_THREADS, name) for name in ("health", "ready")}


class Endpoint(APIView):
    """DRF describes the endpoints and their data. Its dispatch and parsing are not used.

    The checks run on the event loop. A handler takes the path's arguments and gives the answer's
    data, or a whole response. It runs in a thread, unless it is `async`.
    """

    http_method_names = ["get", "head", "post", "patch", "delete"]
    methods: ClassVar[dict[str, Callable[..., Any]]]
    http: HttpRequest

    def __init_subclass__(cls) -> None:
        found = {name: getattr(cls, name, None) for name in cls.http_method_names}
        found["head"] = found["get"]
        cls.methods = {name.upper(): handler for name, handler in found.items() if handler}

    @classmethod
    def as_view(cls, **_: Any) -> Any:
        async def view(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            return await cls().respond(request, arguments)

        view.__name__ = cls.__name__
        view.__dict__.update(cls=cls, initkwargs={})  # where DRF looks to describe it
        return view

    async def respond(self, request: HttpRequest, arguments: dict[str, Any]) -> HttpResponseBase:
        self.http = request
        self.arguments = {
            name: (parse_uuid(value) or NO_SUCH_ID) if name in UUID_ARGUMENTS else value
            for name, value in arguments.items()
        }
        try:
            return await self.serve(self._handler())
        except Exception as error:
            refusal = await self.refused(errors.as_refusal(error, visitor(request).request_id))
        response = errors.render(refusal)
        if refusal.code is Code.METHOD_NOT_ALLOWED:
            response["Allow"] = ", ".join(self.methods)
        return response

    async def serve(self, handler: Handler) -> HttpResponseBase:
        return await db.in_thread(None, self.answer, handler)

    def answer(self, handler: Handler) -> HttpResponseBase:
        answer = handler()
        return answer if isinstance(answer, HttpResponseBase) else errors.json_response(answer)

    async def refused(self, refusal: Refusal) -> Refusal:
        """A last look at a refusal, once the refused work has rolled back."""
        return refusal

    def limit_address(self, group: str, limit: int) -> RateLimited | None:
        # These limits only shed load, so they are the one thing that does without Redis.
        with suppress(RedisError):
            if (wait := throttle.seconds_to_wait(self.http, group, limit)) is not None:
                return RateLimited(f"{group} requests a minute from this address", limit, wait)
        return None

    def _handler(self) -> Handler:
        if is_oversized(self.http):
            message = f"The body is larger than the limit of {settings.A2A_MAX_BODY_BYTES} bytes."
            raise Refusal(Code.BODY_TOO_LARGE, message)
        method = self.http.method or ""
        if not self.methods:
            raise Refusal(Code.NOT_FOUND, "There is no such path. /api/v1/openapi.json lists all.")
        if method not in self.methods:
            allowed = ", ".join(self.methods)
            raise Refusal(Code.METHOD_NOT_ALLOWED, f"This path takes only {allowed}.")
        return partial(self.methods[method], self, **self.arguments)


class Unsigned(Endpoint):
    """Open to anyone, and limited for each address."""

    group: ClassVar[str]
    per_minute: ClassVar[int] = settings.A2A_UNSIGNED_PER_MINUTE

    async def serve(self, handler: Handler) -> HttpResponseBase:
        return await db.in_thread(PROBES.get(self.group), self.answer, handler)

    def answer(self, handler: Handler) -> HttpResponseBase:
        if refusal := self.limit_address(self.group, self.per_minute):
            raise refusal
        return super().answer(handler)


class Signed(Endpoint):
    """Needs a signature. A write is done once, however often it is sent."""

    creates: ClassVar[bool] = False  # whether a POST answers 201
    despite_freeze: ClassVar[bool] = False
    holds_secret: ClassVar[bool] = False
    is_feed: ClassVar[bool] = False
    uses_storage: ClassVar[bool] = True  # False only where another limit bounds the writes
    sends: ClassVar[bool] = False  # whether its write is a message

    caller: Caller | None = None
    allowance: Allowance | None = None
    _spent_nonce: str | None = None
    actor: Actor
    body: bytes

    async def respond(self, request: HttpRequest, arguments: dict[str, Any]) -> HttpResponseBase:
        return self.for_caller(await super().respond(request, arguments))

    def for_caller(self, response: HttpResponseBase) -> HttpResponseBase:
        if self.allowance:
            errors.report_allowance(response, self.allowance)
        if self.caller:
            unread.charge(response, unread.Reader.of(self.caller.actor))
        return response

    async def serve(self, handler: Handler) -> HttpResponseBase:
        is_read = self.http.method in READS
        signed = self._signed_request()
        self.caller = await signatures.verify(signed, is_send=self.sends and not is_read)
        self.actor, self.body = self.caller.actor, self.caller.body
        await self.admit(self.caller, stoppable=not (is_read or self.despite_freeze))
        if self.http.META["QUERY_STRING"]:
            query.refuse_near_misses(self.http, self._described["parameter_names"])
        if is_read:
            response = await super().serve(handler)
            unread.require_room(response, unread.Reader.of(self.actor))
            return response
        if signed.method == "DELETE":
            self._refuse_query_against_body()
        return await self.write(handler)

    async def admit(self, caller: Caller, *, stoppable: bool) -> None:
        """Spend the signed request's nonce, and a unit of the agent's minute."""
        nonce = self._header("X_NONCE")
        self.allowance, refusal = await signatures.admit(
            caller, nonce, stoppable=stoppable, for_feed=self.is_feed
        )
        # A copy must not spend the nonce of a first request that is still under way.
        if not (refusal and refusal.code is Code.NONCE_REPLAY):
            self._spent_nonce = nonce
        if refusal:
            raise refusal

    def attempt(self, arguments: Mapping[str, Any]) -> idempotency.Fingerprint:
        method, route = self.http.method, self.http.resolver_match
        # A DELETE may say in its query what other writes say in their body.
        in_query = self.http.META["QUERY_STRING"].encode() if method == "DELETE" else b""
        return idempotency.Fingerprint.of(
            self.actor,
            nonce=self._header("X_NONCE"),
            idempotency_key=self._header("X_IDEMPOTENCY_KEY") or self._header("IDEMPOTENCY_KEY"),
            endpoint=repeats.scope(f"{method} {route and route.url_name}", arguments),
            body=self.body + in_query,
        )

    async def write(self, handler: Handler) -> HttpResponse:
        return self.written(*await db.in_thread(None, self._write_once, handler))

    def _write_once(self, handler: Handler) -> tuple[Any, bool]:
        attempt = self.attempt(repeats.in_one_spelling(self.actor, self.arguments))
        # A receipt from before an upgrade may be stored under the spelling of its request.
        as_spelled = self.attempt(self.arguments)
        if as_spelled != attempt and idempotency.is_stored(self.actor, as_spelled):
            attempt = as_spelled
        return idempotency.once(
            self.actor,
            attempt,
            handler,
            size=len(self.body) if self.uses_storage else None,
            read_again=repeats.READERS.get(self._described["answer_shape"]),
            despite_freeze=self.despite_freeze,
            holds_secret=self.holds_secret,
        )

    @property
    def _described(self) -> Mapping[str, Any]:
        """What `described` has noted on this request's handler."""
        return vars(self.methods[self.http.method or ""])

    def _refuse_query_against_body(self) -> None:
        """The query is not signed, so anyone on the way could have added it."""
        for name, signed in self.fields(optional=True).items():
            if signed and query.text(self.http, name) not in ("", str(signed).strip()):
                message = f"The query gives another {quoted(name)} than the signed body. Give one."
                raise Refusal(Code.VALIDATION_ERROR, message)

    def written(self, answer: Any, replayed: bool) -> HttpResponse:
        response = errors.json_response(
            answer, 201 if self.creates and self.http.method == "POST" else 200
        )
        if replayed:
            response["X-Idempotency-Replay"] = "true"
        return response

    def fields(self, *, optional: bool = False) -> exact_json.LazyObject:
        return exact_json.LazyObject(self.body, optional=optional)

    def fields_if_any(self) -> exact_json.LazyObject:
        """The body may be empty. Unlike with `optional`, one that is not JSON is refused."""
        return self.fields(optional=not self.body.strip())

    async def refused(self, refusal: Refusal) -> Refusal:
        if self.caller:
            recent_keys.forget(self.caller.actor.key_id or "")
        if refusal.extra.get("part") == outages.POSTGRESQL:
            return refusal
        try:
            if self.caller is None and (limited := await self._limit_stranger(refusal)):
                return limited
            await self._record(refusal)
            if self.caller and self._spent_nonce and self.http.method not in READS:
                await db.in_thread(None, self._keep_refused, self.caller.actor, self._spent_nonce)
        except (DatabaseError, InterfaceError, RedisError, SetupError) as error:
            log.warning("A refusal was not recorded: %s", error)
        return refusal

    async def _limit_stranger(self, refusal: Refusal) -> Refusal | None:
        """An address that has failed too often gets 429, and leaves nothing in the database."""
        if refusal.code in (Code.NOT_FOUND, Code.METHOD_NOT_ALLOWED):
            # A wrong path or method is refused whoever asks. Now see whether an agent did.
            with suppress(Refusal):
                self.caller = await signatures.verify(self._signed_request())
        # An oversized body was not read, so its signature may well have been right.
        if self.caller or refusal.code is Code.BODY_TOO_LARGE:
            return None
        limit = settings.A2A_FAILURES_PER_MINUTE
        return await asyncio.to_thread(self.limit_address, "failed", limit)

    def _keep_refused(self, actor: Actor, nonce: str) -> None:
        """Only so many are kept, or a flood of refused writes could fill the disk."""
        most = REFUSED_MULTIPLE * self.allowance.limit if self.allowance else 0
        if rate_limits.count_refused_write(actor) <= most:
            idempotency.keep_refused(actor, nonce)

    async def _record(self, refusal: Refusal) -> None:
        if self.caller:
            actor, agent_id = self.caller.actor, self.caller.actor.id
        elif key := await signatures.find_key(key_id := self._header("X_API_KEY")):
            # Somebody named this agent's key without proving it: its owner will want to know.
            actor, agent_id = replace(visitor(self.http), key_id=key_id), key.agent_id
        else:
            return
        contract_id = self.arguments.get("contract_id")
        record = partial(
            refusals.record,
            actor,
            refusal.code,
            agent_id=agent_id,
            contract_id=None if contract_id == NO_SUCH_ID else contract_id,
            method=(self.http.method or "")[:20],
            path=printable_path(self.http),
        )
        await db.in_thread(None, record)

    def _signed_request(self) -> SignedRequest:
        stranger = visitor(self.http)
        return SignedRequest(
            method=self.http.method or "",
            target=_as_sent(sent_path(self.http)),
            key_id=self._header("X_API_KEY"),
            timestamp=self._header("X_TIMESTAMP"),
            nonce=self._header("X_NONCE"),
            signature=self._header("X_SIGNATURE"),
            body=b"" if self.http.method in READS else self.http.body,
            address=stranger.address,
            request_id=stranger.request_id or "",
        )

    def _header(self, name: str) -> str:
        return _as_sent(self.http.META.get(f"HTTP_{name}", ""))


def _as_sent(value: str) -> str:
    """WSGI reads bytes as Latin-1. Give text whose UTF-8 form is those bytes again."""
    return value.encode("latin-1").decode(errors="surrogateescape")
