"""Outside its messages, neither an agent nor a stranger can make the database grow by much."""

import pytest

from access import storage_limit
from tests.support.peer import code
from tests.support.promises.disk import USUAL, bytes_of, long_profile, noise


def long_approval(agent, _):
    return agent.post("/approvals", {"action": "Pay", "details": {"text": noise(50_000)}})


def long_terms(agent, peers):
    return agent.try_propose(*peers, message_schema={"type": "object", "title": noise(50_000)})


def long_reason(agent, peers):
    proposed = agent.try_propose(*peers)
    if not proposed.is_success:
        return proposed
    return agent.act("cancel", proposed.json()["id"], {"reason": noise(10_000)})


@pytest.mark.parametrize("write", [long_profile, long_approval, long_terms, long_reason])
def test_writes_stop_before_they_have_stored_more_than_the_limit(instance, new_agent, write):
    agent, peers = new_agent(**USUAL), [new_agent() for _ in range(8)]
    before = bytes_of(instance, [agent, *peers])

    for _ in range(150):
        instance.redis.delete(f"a2a:minute:{agent.id}")
        instance.sql(
            "DELETE FROM access_usage WHERE agent_id = %s AND meter <> 'storage'", agent.id
        )
        if not (response := write(agent, peers)).is_success:
            break

    assert code(response) == (429, "RATE_LIMITED")
    assert "5000000 bytes a day" in response.json()["error"]
    stored = bytes_of(instance, [agent, *peers]) - before
    assert storage_limit.BUCKET_BYTES / 3 < stored < storage_limit.BUCKET_BYTES * 1.05
