"""What the migrations make of rows as the first release left them."""

from importlib import import_module

import pytest

from contracts import agent_status
from tests.support.events.webhooks import HOOK, after_attempt, switch_off
from tests.support.peer import ok
from tests.support.receiver import answer

REPLAYS = import_module("webhooks.migrations.0003_replay_in_place")
OUTAGES = import_module("oversight.migrations.0002_outages")


@pytest.fixture
def after(instance):
    """Makes rows as they were, migrates them, and reads them. It leaves nothing changed."""

    def run(as_released, migration, query, agent):
        with instance.connect("superuser") as database, database.transaction(force_rollback=True):
            database.execute(f"{as_released} WHERE agent_id = %s", [agent.id])
            database.execute(migration)
            rows = database.execute(f"{query} WHERE agent_id = %s", [agent.id]).fetchall()
        return [tuple(row.values()) for row in rows]

    return run


def test_a_webhook_whose_last_test_failed_is_failing(after, subscribe, receiver, beta):
    receiver.behave = answer(500)
    ok(beta.post(f"{HOOK}/{subscribe(beta, receiver.url)['id']}/test"))
    after_attempt(beta)

    assert after(
        "UPDATE webhooks_webhook SET failing_since = NULL, recent_attempts = '{}'",
        REPLAYS.LAST_ATTEMPTS,
        "SELECT failing_since IS NOT NULL, cardinality(recent_attempts) FROM webhooks_webhook",
        beta,
    ) == [(True, 1)]


def test_what_a_webhook_has_skipped_gets_its_rows(after, shell, subscribe, receiver, alpha, beta):
    alpha.propose(beta)
    switch_off(shell, beta, subscribe(beta, receiver.url, events=["contract.*", "webhook.*"])["id"])
    alpha.agree(beta)

    assert after(
        "DELETE FROM webhooks_delivery",
        REPLAYS.SKIPPED_EVENTS,
        "SELECT event, status FROM webhooks_delivery",
        beta,
    ) == [("contract.accepted", "failed")]


def test_a_retired_agents_approval_ends(after, shell, beta):
    ok(beta.post("/approvals", {"action": "Pay"}))
    agent_status.retire(shell, beta.name)

    assert after(
        "UPDATE contracts_approval SET expires_at = '2999-01-01'",
        OUTAGES.RETIRED_AGENTS_APPROVALS,
        "SELECT expires_at <= now() FROM contracts_approval",
        beta,
    ) == [(True,)]
