"""What a protocol supplies so that its requests can take the one path in pipeline.py.

A door only translates. It says which operation a request asks for, reads the input, and words the
reply or the refusal. The signed API and the A2A bridge are the two doors.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any
from uuid import UUID

from a2a.http.replies import Reply
from a2a.http.requests import Request
from access.credentials.callers import Caller
from access.idempotency import Fingerprint
from core.actors import Actor
from core.refusals import Allowance, Refusal

# A handler runs in a thread, unless it is `async`.
Handler = Callable[[], Reply] | Callable[[], Awaitable[Reply]]

NO_SUCH_ID = UUID(int=0)  # It stands in for a malformed id, which is then unknown like any other.


class Effect(Enum):
    READ = auto()
    WRITE = auto()
    SEND = auto()  # This is a write that keeps its own receipt, inside its one SQL call.


@dataclass(frozen=True, slots=True)
class Operation:
    """How the pipeline treats one kind of request."""

    effect: Effect
    despite_freeze: bool = False  # The kill switch does not stop this write.
    holds_secret: bool = False  # A key in its grace hour is not told another key's answer again.
    uses_storage: bool = True  # It is False only where another limit bounds the writes.
    is_feed: bool = False  # The request counts against the feed's limit, and not the minute's.
    may_use_cached_key: bool = False


class Door(ABC):
    """One instance serves one request. The pipeline calls these methods in this order."""

    http: Request
    arguments: dict[str, Any]  # These are the parts of the path that the route names.
    # A request that needs no credential is limited by its address: a group and a number a minute.
    address_limit: tuple[str, int] | None = None
    if_too_large = "Send large text or data as a file."  # This advice ends that refusal.
    takes_tokens = False
    bearer_token = ""  # A request that has one needs no signature.

    # The pipeline sets these three.
    caller: Caller | None = None
    allowance: Allowance | None = None
    has_spent_nonce = False

    @classmethod
    def as_view(cls) -> Any:
        """What a URL pattern points to. Called with a request, it returns the door for that."""

        def view(request: Request, route_name: str | None, arguments: dict[str, Any]) -> Door:
            door = cls()
            door.open(request, route_name, arguments)
            return door

        view.__name__ = cls.__name__  # This is the endpoint's label in the metrics.
        vars(view).update(cls=cls, initkwargs={})  # DRF looks here to describe an endpoint.
        return view

    def open(self, request: Request, route_name: str | None, arguments: dict[str, Any]) -> None:
        self.http, self.arguments = request, arguments

    @abstractmethod
    def route(self) -> Operation:
        """Find the operation. Nobody has been authenticated yet, so this must cost little."""

    @abstractmethod
    async def bind(self) -> Handler:
        """Read the input of an admitted request, and return what carries the request out."""

    def fingerprint(self) -> Fingerprint:
        """What tells this write from another. Without an idempotency key, none is a repeat."""
        return Fingerprint.of(self.actor, nonce=self.authenticated.nonce)

    def stored_size(self) -> int:
        """The bytes that a write counts against its agent's storage limit."""
        return len(self.authenticated.body)

    def to_keep(self, reply: Reply) -> bytes:
        """What the receipt of a write with an idempotency key holds of its reply."""
        raise NotImplementedError

    def replay(self, kept: bytes) -> Reply:
        """The reply to a repeat, made from what `to_keep` returned the first time."""
        raise NotImplementedError

    @abstractmethod
    def audit_details(self) -> dict[str, Any]:
        """What the audit entry of a refusal says that the request was about."""

    @abstractmethod
    def refuse(self, refusal: Refusal) -> Reply: ...

    @property
    def authenticated(self) -> Caller:
        if self.caller is None:
            raise TypeError("this request has not been authenticated")
        return self.caller

    @property
    def actor(self) -> Actor:
        return self.authenticated.actor
