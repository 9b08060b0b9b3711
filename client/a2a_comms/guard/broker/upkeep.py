"""Chores of a broker that keeps running."""

import os
from contextlib import suppress

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.state import playgrounds


def sweep(broker: Broker) -> None:
    places = broker.policy.places
    broker.requests.expire()
    broker.sessions.sweep(set(broker.busy))
    playgrounds.sweep(places.playgrounds)
    for scratch in (places.state / "runs").glob("[0-9]*-*"):
        with suppress(PermissionError):
            try:
                os.kill(int(scratch.name.partition("-")[0]), 0)
            except ProcessLookupError:
                playgrounds.remove(scratch)


def announce_head(broker: Broker) -> None:
    """A head that is kept elsewhere is what exposes a rewritten log."""
    broker.notices.tell(f"The log's head is {broker.log.head()}", at_once=True, routine=True)
