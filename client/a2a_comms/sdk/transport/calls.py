"""Describes a request as a value: what to send, and how to read the reply. It does no I/O."""

from collections.abc import Callable, Coroutine, Generator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, wraps
from types import MethodType
from typing import IO, Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, overload
from urllib.parse import quote

from a2a_comms.protocol import exact_json
from a2a_comms.protocol.address import API_ROOT
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk import models
from a2a_comms.sdk.transport.streams import Download, Upload

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=models.Model)


class Reply(NamedTuple):
    body: Any
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    read: Callable[[Reply], T]
    query: Mapping[str, object] = field(default_factory=dict)
    body: Mapping[str, object] | None = None
    signed: bool = True
    idempotency_key: str | None = None
    #: Whether a write has an idempotency key. One that is harmless to repeat needs none.
    keyed: bool = True
    #: Seconds that the server may hold the request on purpose, on top of the client's timeout.
    held_for: float = 0
    #: Whether the server recognises a repeat of this write, so that a retry is safe.
    repeatable: bool = True
    #: Whether a failure may be retried. A caller that waits out outages itself turns this off.
    retried: bool = True
    #: A file that receives the body of a successful reply, unparsed, as it arrives.
    sink: IO[bytes] | Download | None = None
    #: Raw bytes to send in place of `body`. The signature leaves them out.
    upload: Upload | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    root: str = API_ROOT

    @cached_property
    def payload(self) -> bytes:
        """The body as it is signed and sent."""
        try:
            return b"" if self.body is None else exact_json.dumps(self.body).encode()
        except UnicodeEncodeError as error:
            stray = ascii(error.object[error.start])
            raise InvalidInput(f"The text holds {stray}, which is not valid Unicode.") from None


#: A request to make, seconds to sleep, or a function that blocks.
Step = Call[Any] | float | Callable[[], Any]
#: Work of several steps, written once as a generator that either client can run. Each step's
#: result is sent back into it, and each step's error is raised inside it.
Plan = Generator[Step, Any, T]
#: How a plan makes its calls: `directly`, or in a way that waits out outages.
Runner = Callable[[Call[Any]], Plan[Any]]


def directly(call: Call[T]) -> Plan[T]:
    result: T = yield call
    return result


class endpoint(Generic[P, T]):
    """Turn a method that returns a `Call` or a `Plan` into one that runs it.

    On a `Client` the method returns the result, and on an `AsyncClient` a coroutine.
    """

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T] | Plan[T]]) -> None:
        @wraps(describe)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            work = describe(client, *args, **kwargs)
            return client._run(work) if isinstance(work, Call) else client._run_plan(work)

        self._method = method

    # The two clients import this module, so they are told apart by the kind of `with` they take.
    @overload
    def __get__(self, client: AbstractContextManager[Any], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, client: AbstractAsyncContextManager[Any], owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return self._method if client is None else MethodType(self._method, client)


def post(path: str, model: type[M], key: str | None, /, **fields: object) -> Call[M]:
    """Describe a POST with an idempotency `key`. Fields that are None stay out of its body."""
    return Call("POST", path, read_one(model), body=without_none(**fields), idempotency_key=key)


def action(path: str, model: type[M], key: str | None = None, **fields: object) -> Call[M]:
    """Describe a POST like `post` does, but send no body unless a field is set."""
    body = without_none(**fields) or None
    return Call("POST", path, read_one(model), body=body, idempotency_key=key)


def get(path: str, model: type[M]) -> Call[M]:
    return Call("GET", path, read_one(model))


def get_list(path: str, model: type[M]) -> Call[list[M]]:
    return Call("GET", path, lambda reply: [model.from_json(item) for item in reply.body["data"]])


def get_page(path: str, model: type[M], /, **filters: str | int | None) -> Call[models.Page[M]]:
    def read(reply: Reply) -> models.Page[M]:
        numbers = (int(reply.body[name]) for name in ("total", "page", "per_page"))
        return models.Page(reply.body, tuple(map(model.from_json, reply.body["data"])), *numbers)

    return Call("GET", path, read, query=lowercase_fields(**filters))


def contract_path(id: str) -> str:
    return f"/contracts/{segment(id, 'contract id')}"


def task_path(id: str) -> str:
    return f"/tasks/{segment(id, 'task id')}"


def segment(value: str, what: str) -> str:
    """Return `value` as one segment of a path, so that it cannot lead to another endpoint."""
    word = lowercase(value)
    if not word.strip(".") or "/" in word:
        raise InvalidInput(f"'{value}' is not a valid {what}.")
    return quote(word, safe="", errors="replace")


def lowercase(value: object) -> str:
    """Normalise an id, a name or a state, all of which the platform keeps in lower case."""
    return str(value).strip().lower()


def lowercase_names(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [lowercase(name) for name in ([names] if isinstance(names, str) else names)]


def without_none(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def lowercase_fields(**fields: object) -> dict[str, str]:
    return {name: lowercase(value) for name, value in without_none(**fields).items()}


def read_one(model: type[M]) -> Callable[[Reply], M]:
    return lambda reply: model.from_json(reply.body)
