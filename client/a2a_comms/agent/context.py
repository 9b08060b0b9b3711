"""What the parts of one agent loop share."""

from dataclasses import dataclass, field
from threading import Condition

from a2a_comms.agent.listener import Listener
from a2a_comms.agent.news import News
from a2a_comms.agent.store import WorkStore
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.models import Contract


@dataclass
class LoopContext:
    client: Client
    feed: Listener
    store: WorkStore
    #: This guards the schedule and each work's state. No request is made while it is held.
    changed: Condition
    news: News
    #: The open contracts that the loop has seen, by id. Their status and turns may be out of date.
    contracts: dict[str, Contract] = field(default_factory=dict)

    def notify(self) -> None:
        with self.changed:
            self.changed.notify_all()
