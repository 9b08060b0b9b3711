"""The signed API as a door: the base classes of its endpoints."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, cast
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from rest_framework.generics import GenericAPIView
from rest_framework.views import APIView

from a2a.api import repeats
from a2a.api.openapi import UUID_ARGUMENTS, Description
from a2a.http import errors
from a2a.http.doors import NO_SUCH_ID, Door, Effect, Handler, Operation
from a2a.http.replies import Reply
from a2a.http.requests import READS, Request
from access import idempotency
from access.idempotency import Fingerprint
from core import exact_json
from core.refusals import Code, Refusal, quoted
from core.serializers import parse_uuid

_METHODS = ("get", "head", "post", "put", "patch", "delete")
# These are DRF's settings and hooks. Its dispatch never runs, so each would be silently ignored.
_UNHONOURED = {
    *(name for name in dir(GenericAPIView) if not name.startswith("_")),
    *("throttle_scope", "filterset_class", "filterset_fields", "search_fields", "ordering_fields"),
    *("head", "trace"),
} - {"schema"}


class Endpoint(Door, APIView):  # type: ignore[misc]
    """DRF only describes an endpoint and its data. Requests take the path in http/pipeline.py.

    A handler is named after its HTTP method, takes the path's arguments and returns a `Reply`.
    """

    http_method_names = list(_METHODS)
    handlers: ClassVar[dict[str, Callable[..., Any]]]

    reading: ClassVar[Operation] = Operation(Effect.READ)
    writing: ClassVar[Operation] = Operation(Effect.WRITE)

    if_too_large = (
        "To send more, upload it with PUT /files/SHA256 and name it in a message's files, in a "
        "contract whose max_file_bytes allows that."
    )

    query: dict[str, Any]  # These are the values that the handler's query serializer has read.

    def __init_subclass__(cls) -> None:
        found = {name: getattr(cls, "get" if name == "head" else name, None) for name in _METHODS}
        cls.handlers = {name.upper(): handler for name, handler in found.items() if handler}
        own = [each for each in cls.__mro__ if each not in Endpoint.__mro__]
        for holder in (*own, *cls.handlers.values()):
            if ignored := sorted(_UNHONOURED & vars(holder).keys()):
                raise ImproperlyConfigured(
                    f"{cls.__name__} sets {ignored[0]}, which would have no effect: requests do "
                    "not pass through DRF's dispatch. Put the rule in the service that it calls."
                )

    def open(self, request: Request, route_name: str | None, arguments: dict[str, Any]) -> None:
        self.http, self._route_name = request, route_name
        self.arguments = {
            name: (parse_uuid(value) or NO_SUCH_ID) if name in UUID_ARGUMENTS else value
            for name, value in arguments.items()
        }

    def route(self) -> Operation:
        if not self.handlers:
            raise Refusal(Code.NOT_FOUND, "There is no such path. /api/v1/openapi.json lists all.")
        if self.http.method not in self.handlers:
            allowed = ", ".join(self.handlers)
            raise Refusal(Code.METHOD_NOT_ALLOWED, f"This path takes only {allowed}.")
        return self.reading if self.http.method in READS else self.writing

    async def bind(self) -> Handler:
        return partial(self.handlers[self.http.method], self, **self.arguments)

    def reply(self, data: Mapping[str, Any] | bytes, *, is_repeat: bool = False) -> Reply:
        status = self._description.status
        if isinstance(data, bytes):
            reply = Reply(data, status=status)
        else:
            reply = Reply(exact_json.dumps(data), status=status, resource_id=data.get("id"))
        if is_repeat:
            reply.headers["X-Idempotency-Replay"] = "true"
        return reply

    def answer(self, found: object) -> Reply:
        """Reply with what a service returned, through the serializer that `described` names."""
        return self.reply(self._description.answer.of(found))

    @property
    def _description(self) -> Description:
        description: Description = vars(self.handlers[self.http.method])["description"]
        return description

    def audit_details(self) -> dict[str, Any]:
        ids = {name: self.arguments.get(name, NO_SUCH_ID) for name in ("task_id", "job_id")}
        named = {name: str(id) for name, id in ids.items() if id != NO_SUCH_ID}
        return {"contract_id": self.arguments.get("contract_id"), **named}

    def refuse(self, refusal: Refusal) -> Reply:
        reply = errors.render(refusal)
        if refusal.code is Code.METHOD_NOT_ALLOWED:
            reply.headers["Allow"] = ", ".join(self.handlers)
        return reply


class Unsigned(Endpoint):
    """An endpoint that is open to anyone, and limited for each address."""

    group: ClassVar[str] = ""  # This names the limit. By default it is the class's name.
    per_minute: ClassVar[int] = settings.A2A_UNSIGNED_PER_MINUTE

    def open(self, request: Request, route_name: str | None, arguments: dict[str, Any]) -> None:
        super().open(request, route_name, arguments)
        self.address_limit = self.group or type(self).__name__.lower(), self.per_minute


class Signed(Endpoint):
    """An endpoint that needs a signature. A write is done once, however often it is sent."""

    async def bind(self) -> Handler:
        if self.http.query_string or self._description.query.fields:
            self.query = self._description.query.read(self.http.query)
        if self.http.method == "DELETE":
            self._refuse_query_against_body()
        return await super().bind()

    def fields(self, *, optional: bool = False) -> exact_json.LazyObject:
        """Return the body, for the service to read once its other checks have passed.

        With `optional`, a body that is not JSON counts as an empty object.
        """
        return exact_json.LazyObject(self.authenticated.body, optional=optional)

    def fields_if_any(self) -> exact_json.LazyObject:
        """Return the body, which may be empty. One that is not JSON is still refused."""
        return self.fields(optional=not self.authenticated.body.strip())

    def fingerprint(self) -> Fingerprint:
        as_spelled = self._fingerprint(self.arguments)
        arguments = repeats.normalized(self.actor, self.arguments)
        # A receipt from before an upgrade may be stored under the spelling of its request.
        if arguments == self.arguments or idempotency.is_stored(self.actor, as_spelled):
            return as_spelled
        return self._fingerprint(arguments)

    def to_keep(self, reply: Reply) -> bytes:
        body = cast(bytes, reply.body)  # No write's answer is streamed.
        is_large = (
            self._description.answer in repeats.READERS and len(body) > repeats.MAX_KEPT_BYTES
        )
        return str(reply.resource_id).encode() if is_large else body

    def replay(self, kept: bytes) -> Reply:
        if kept.startswith(b"{"):
            return self.reply(kept, is_repeat=True)
        read_again = repeats.READERS[self._description.answer]
        return self.reply(read_again(self.actor, UUID(kept.decode())), is_repeat=True)

    def _fingerprint(self, arguments: Mapping[str, Any]) -> Fingerprint:
        request, caller = self.http, self.authenticated
        key = request.header(b"x-idempotency-key") or request.header(b"idempotency-key")
        # A DELETE may say in its query what other writes say in their body.
        in_query = request.query_string if request.method == "DELETE" else b""
        named = " ".join(map(str, arguments.values()))
        return Fingerprint.of(
            caller.actor,
            nonce=caller.nonce,
            idempotency_key=key,
            # A key's scope is one operation on the things that the path names.
            endpoint=f"{request.method} {self._route_name} {named}",
            body=caller.body + in_query,
        )

    def _refuse_query_against_body(self) -> None:
        """Refuse a query that contradicts the body. Only the body is signed, and can be trusted."""
        for name, signed in self.fields(optional=True).items():
            if signed and self.http.query.get(name, "").strip() not in ("", str(signed).strip()):
                message = f"The query gives another {quoted(name)} than the signed body. Give one."
                raise Refusal(Code.VALIDATION_ERROR, message)
