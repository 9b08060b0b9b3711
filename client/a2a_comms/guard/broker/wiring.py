"""What the broker is made of: its endpoints, its duties, and the steps on a handler's output.

Each list imports its members when it is asked for, so that a short run loads none of them.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.calls import Verdict
from a2a_comms.guard.policy.model import Route

if TYPE_CHECKING:
    from a2a_comms.guard.broker.api import Endpoint
    from a2a_comms.guard.broker.http import Exchange

#: Sees a handler's whole output once. Its verdict joins those on the reply.
OutputStep = Callable[[Caller, dict[str, Any]], Verdict | None]
_DAY = 86400


class Duty(NamedTuple):
    """What `serve` does in a thread of its own, every so many seconds.

    One that has its own loop leaves it when `broker.stopping` is set.
    """

    perform: Callable[[Broker], None]
    seconds: float


@cache
def endpoints() -> "dict[str, Endpoint]":
    from a2a_comms.guard.broker import api, media
    from a2a_comms.guard.hosts import answering
    from a2a_comms.guard.memory import access

    return {
        "POST /v1/decide": api.DECIDE,
        "POST /v1/access": api.ACCESS,
        "POST /v1/image": media.IMAGE,
        "POST /v1/speech": media.SPEECH,
        "POST /v1/memory": access.PROPOSE,
        "GET /v1/memory": access.FETCH,
        "POST /v1/hook": answering.HOOK,
    }


def duties() -> list[Duty]:
    from a2a_comms.guard.broker import upkeep
    from a2a_comms.guard.claims import checking
    from a2a_comms.guard.memory import compaction
    from a2a_comms.guard.watchdog import watching

    return [
        Duty(watching.look, watching.LOOK_SECONDS),
        Duty(upkeep.sweep, 60),
        Duty(upkeep.announce_head, _DAY),
        Duty(compaction.compact_daily, _DAY),
        Duty(checking.sample_daily, _DAY),
    ]


def output_steps() -> list[OutputStep]:
    from a2a_comms.guard.claims import checking
    from a2a_comms.guard.memory import access

    return [checking.check_output, access.keep_output]


def reason_to_start_nothing(broker: Broker) -> str | None:
    """Asked before every run and every handler. Messages wait while there is one."""
    return broker.watchdog.objection()


def serve_api(caller: Caller, exchange: "Exchange") -> None:
    from a2a_comms.guard.broker import api

    api.serve(endpoints(), lambda stated: caller, exchange)


def serve_route(caller: Caller, name: str, route: Route, exchange: "Exchange") -> None:
    from a2a_comms.guard.broker import routes

    routes.serve(caller, name, route, exchange)
