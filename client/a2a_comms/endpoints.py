"""Lets one method serve both clients: it returns a `Call`, which the client then runs its way."""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from a2a_comms.calls import Call

if TYPE_CHECKING:
    from a2a_comms.async_client import AsyncClient
    from a2a_comms.client import Client

P = ParamSpec("P")
T = TypeVar("T")


class endpoint(Generic[P, T]):
    """On a `Client` the method gives the call's result, and on an `AsyncClient` a coroutine."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        @wraps(describe)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client._run(describe(client, *args, **kwargs))

        self._method = method

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, client: "AsyncClient", owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return self._method if client is None else MethodType(self._method, client)
