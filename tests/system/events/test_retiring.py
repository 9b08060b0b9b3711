"""Retiring an agent, beside the work that is under way for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from contracts import agent_status
from tests.support.events.webhooks import with_own_connection
from tests.support.instance import eventually
from tests.support.peer import ok

LOCKS = {
    "webhook": "SELECT FROM webhooks_webhook WHERE agent_id = %s FOR UPDATE",
    "approval": "SELECT FROM contracts_approval WHERE agent_id = %s FOR UPDATE",
    "contract": "SELECT FROM contracts_contract WHERE %s = ANY (party_ids) FOR NO KEY UPDATE",
}


@pytest.mark.parametrize("held", LOCKS)
def test_it_holds_no_feed_while_it_waits_for_a_row(instance, shell, receiver, alpha, beta, held):
    """An outcome, a decision and an expiry each lock their row first, and then a feed."""
    alpha.agree(beta)
    ok(beta.post("/approvals", {"action": "Deploy"}))
    ok(beta.post("/agents/me/webhook", {"url": receiver.url}))

    with ThreadPoolExecutor() as threads, instance.connect("superuser") as other:
        with other.transaction():
            other.execute(LOCKS[held], [beta.id])
            retiring = threads.submit(with_own_connection, agent_status.retire, shell, beta.name)
            eventually(instance.waiting_for_locks)
            feeds = "SELECT FROM webhooks_feed WHERE agent_id = ANY (%s::uuid[]) FOR UPDATE NOWAIT"
            assert other.execute(feeds, [[alpha.id, beta.id]]).rowcount == 2
        assert retiring.result().status == "retired"
