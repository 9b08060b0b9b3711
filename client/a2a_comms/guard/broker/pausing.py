"""The owner's own switch for all handlers. It lasts through a restart."""

import time

from a2a_comms.guard.broker.core import Broker


def is_paused(broker: Broker) -> bool:
    return bool(broker.marks.get("paused"))


def resumed_at(broker: Broker) -> float:
    """Return when the owner last said to go on, whether or not the handlers were paused."""
    return float(broker.marks.get("resumed_at", 0))


def pause(broker: Broker, by: str) -> str:
    """Return a sentence for the owner, as `resume` does."""
    with broker.database.transaction(durable=True):
        broker.log.append("halted", {"why": "the owner paused it", "by": by}, redact=False)
        broker.marks.put("paused", True)
    return "Paused. Running handlers are stopped, and messages wait until you resume."


def resume(broker: Broker, by: str) -> str:
    with broker.database.transaction(durable=True):
        broker.log.append("resumed", {"why": "the owner resumed it", "by": by}, redact=False)
        broker.marks.put("paused", False)
        broker.marks.put("resumed_at", time.time())
    return "Resumed. Handlers run again."
