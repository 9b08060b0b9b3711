"""Reading an agent's feed, and waiting on it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.instance import eventually
from tests.support.peer import ok


def feed(agent, query=""):
    return ok(agent.get(f"/events?{query}"))


def taken_slots(instance, agent):
    return instance.redis.zcard(f"a2a:waiting:{agent.id}")


@pytest.fixture
def start_waiting(instance):
    """Starts a long-poll from now, and returns once the server holds it."""
    with ThreadPoolExecutor(64) as threads:

        def start(agent, seconds=60):
            before, cursor = taken_slots(instance, agent), feed(agent, "after=latest")["next"]
            answer = threads.submit(agent.get, f"/events?after={cursor}&wait={seconds}")
            eventually(lambda: taken_slots(instance, agent) > before or answer.done())
            return answer

        yield start
