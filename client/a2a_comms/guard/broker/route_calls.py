"""One call through a route: its limits, its rows in the log, and for a model its tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx

from a2a_comms.guard.broker import api, budget, upstreams
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.broker.metering import Meter
from a2a_comms.guard.policy.model import Route
from a2a_comms.protocol import server_events

_MAX_ANSWER_BYTES = 64 * 2**20


class RouteCall:
    def __init__(self, caller: Caller, name: str, route: Route, method: str, target: str) -> None:
        self._caller, self._name, self._route = caller, name, route
        self._method, self._target, self._path = method, target, target.partition("?")[0]
        is_metered = route.kind != "http" and method == "POST"
        self._meter = Meter(route.kind, partial(budget.report, caller)) if is_metered else None

    @contextmanager
    def send(
        self, headers: list[tuple[bytes, bytes]], body: bytes, seconds: float | None = None
    ) -> Iterator[tuple[httpx.Response, Iterator[bytes]]]:
        """Yield the response and its decoded body. Raise `HttpError` past a limit."""
        caller, meter, status = self._caller, self._meter, None
        if meter:
            budget.require_some_left(caller)
            body = meter.prepare(self._path, body)
        try:
            api.spend(caller, "route_calls")
        except HttpError:
            caller.model_fault = "per_hour.route_calls is reached"
            raise
        call = {"route": self._name, "method": self._method, "path": self._path[:500]}
        caller.record("route", call)
        with upstreams.as_http_error():
            url = self._route.origin + self._target
            request = httpx.Request(self._method, url, headers=headers, content=body)
        with caller.waits.call(), caller.waits.working():
            try:
                with caller.broker.upstreams.ask(request, seconds) as response:
                    status = response.status_code
                    self._note(status)
                    yield response, self._counted(response)
            finally:
                if status is None:
                    self._note(None)
                caller.record("route.answered", call | {"status": status} | self._tokens())

    def _counted(self, response: httpx.Response) -> Iterator[bytes]:
        if not (self._meter and response.is_success):
            return response.iter_bytes()
        if server_events.MEDIA_TYPE in response.headers.get("content-type", ""):
            return self._meter.read_stream(response.iter_bytes())
        # It is read before any of it is passed on, since the caller could hang up.
        self._meter.read_whole(body := upstreams.read(response, _MAX_ANSWER_BYTES))
        return iter([body])

    def _tokens(self) -> dict[str, Any]:
        if not (meter := self._meter):
            return {}
        meter.finish()
        estimate = {"estimated": True} if meter.is_estimated else {}
        return {"tokens": sum(meter.counts.values()), **meter.counts, **estimate}

    def _note(self, status: int | None) -> None:
        """Keep what a model's provider answered, since a client that tries again only hangs."""
        caller, name = self._caller, self._name
        if not self._meter:
            return
        if status != httpx.codes.UNAUTHORIZED:
            is_fine = status is not None and httpx.codes.is_success(status)
            answer = f"answered {status}" if status else "did not answer"
            caller.model_fault = None if is_fine else f"the provider of the route '{name}' {answer}"
            caller.refused_keys[name] = 0
            return
        key = f"the key in {self._route.key}" if self._route.key else "a call without a key"
        caller.model_fault = f"the provider of the route '{name}' refused {key} with 401"
        caller.refused_keys[name] += 1
        if caller.refused_keys[name] > 1:
            caller.stop_reason = caller.model_fault
