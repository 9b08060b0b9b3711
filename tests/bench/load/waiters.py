"""Sends with 2,000 idle long-polls open, against none."""

import socket
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from tests.bench.load import fleet, wrk
from tests.support.instance import eventually

WAITERS = 2_000
EACH = 20  # within an agent's default limit
ROUNDS = 8
SECONDS = 3


def with_and_without():
    with fleet.running(idle_agents=WAITERS // EACH) as ours:
        ours.warm_up()
        without, beside = [], []
        for _ in range(ROUNDS):
            without.append(ours.send_for(SECONDS))
            with _waiting(ours):
                beside.append(ours.send_for(SECONDS))
        return {"with_waiters_vs_without": wrk.paired(beside, without)}


@contextmanager
def _waiting(ours):
    address, redis = urlsplit(ours.url), ours.instance.redis

    def seated(agents):
        return sum(redis.zcard(f"a2a:waiting:{agent.id}") for agent in agents)

    with ExitStack() as connections:
        for agent in ours.idle:
            for _ in range(EACH):
                connection = socket.create_connection((address.hostname, address.port))
                connections.enter_context(connection)
                connection.sendall(fleet.signed(agent, "GET", "/events?wait=60"))
            eventually(lambda agent=agent: seated([agent]) == EACH)
        yield
        assert seated(ours.idle) == WAITERS
    eventually(lambda: seated(ours.idle) == 0)
