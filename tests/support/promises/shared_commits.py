"""Making writes wait at the same time, in a service test."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from contracts import shared_commits
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.races import holding

LOCK_CONTRACT = "SELECT FROM contracts_contract WHERE id = %s FOR UPDATE"


@pytest.fixture
def together(instance, monkeypatch, new_agent, outsider):
    """Starts calls whose writes all wait behind one transaction, in order, and then ends that."""
    contract, queue = outsider.agree(new_agent()), shared_commits._Queue()
    monkeypatch.setattr(shared_commits, "_queue", lambda loop: queue)

    def start(*calls):
        started = []
        with holding(instance, LOCK_CONTRACT, contract):
            with patch.object(shared_commits, "PATIENCE_SECONDS", 120):
                ahead = threads.submit(outsider.send, contract)
                eventually(instance.waiting_for_locks)
            for call in calls:
                started.append(threads.submit(call))
                eventually(lambda: len(queue.waiting) == len(started))
        ok(ahead.result())
        return started

    with ThreadPoolExecutor(12) as threads:
        yield start
