"""A request is accepted once, an acknowledged write is whole, and a retried one never doubles."""

import pytest

from a2a import tasks
from tests.support.instance import unique
from tests.support.peer import code, http, ok
from tests.support.promises.repeats import REPLAY, actions, write

__all__ = ["write"]  # pytest finds these fixtures here


def test_a_nonce_is_remembered_as_long_as_its_timestamp_can_pass(instance, alpha):
    request = alpha.build("GET", "/me", nonce="n", timestamp=instance.redis.time()[0] + 290)

    ok(http.send(request))

    assert instance.redis.ttl(f"a2a:nonce:{alpha.key_id}:n") > 590


@pytest.mark.parametrize("key", [None, "k"])
def test_a_write_stays_unrepeatable_when_redis_has_lost_its_memory(instance, write, key):
    captured = [write(key=key) for _ in range(2 if key else 1)]
    for request in captured:
        ok(http.send(request))

    instance.redis.flushall()
    tasks.prune()

    assert {code(http.send(request)) for request in captured} == {REPLAY}


def test_the_same_key_with_another_body_is_refused(write):
    ok(http.send(write(headers={"Idempotency-Key": "k"})))

    assert code(http.send(write({"other": 1}, key="k"))) == (422, "IDEMPOTENCY_MISMATCH")


def test_a_key_belongs_to_one_agent_and_one_endpoint_for_a_day(instance, alpha, beta):
    one, other = alpha.agree(beta), alpha.agree(beta)

    first = [alpha.send(one, key="k"), beta.send(one, key="k"), alpha.send(other, key="k")]
    older = "UPDATE access_receipt SET expires_at = expires_at - %s::interval WHERE agent_id = %s"
    instance.sql(older, "23 hours 59 minutes", alpha.id)
    assert alpha.send(one.upper(), key="k").json() == first[0].json()
    instance.sql(older, "1 minute", alpha.id)

    assert len({ok(answer)["id"] for answer in [*first, alpha.send(one, key="k")]}) == 4


def test_a_refusal_is_not_remembered_and_a_key_has_a_longest_length(alpha, beta):
    contract = alpha.propose(beta)

    assert code(alpha.send(contract, key="k" * 256)) == (409, "INVALID_STATE")
    ok(beta.act("accept", contract))
    assert alpha.send(contract, key="k" * 256).status_code == 201
    assert code(alpha.send(contract, key="k" * 257)) == (400, "VALIDATION_ERROR")


@pytest.mark.parametrize("table", ["audit_entry", "webhooks_event", "access_receipt"])
@pytest.mark.parametrize("action", ["messages", "close"])
def test_a_write_whose_last_part_fails_leaves_nothing(instance, alpha, beta, table, action):
    contract = alpha.agree(beta)
    state = lambda: (alpha.contract(contract), instance.event_names(beta), actions(instance, alpha))  # noqa: E731
    before, fault = state(), unique("fault").replace("-", "_")

    instance.sql(f"ALTER TABLE {table} ADD CONSTRAINT {fault} CHECK (false) NOT VALID")
    try:
        failed = alpha.act(action, contract, {"content": [1]}, key="k")
    finally:
        instance.sql(f"ALTER TABLE {table} DROP CONSTRAINT {fault}")

    assert code(failed) == (500, "INTERNAL_ERROR")
    assert fault not in failed.text
    assert state() == before
    assert (
        "X-Idempotency-Replay" not in alpha.act(action, contract, {"content": [1]}, key="k").headers
    )
    assert state() != before


def test_pruning_removes_only_what_has_run_out(instance, alpha, beta):
    ok(alpha.try_propose(beta, key="k")), ok(alpha.try_propose(beta))
    instance.sql(
        "UPDATE access_receipt SET expires_at = expires_at - interval '1h' WHERE agent_id = %s",
        alpha.id,
    )

    tasks.prune()

    assert instance.column(
        "SELECT idempotency IS NOT NULL FROM access_receipt WHERE agent_id = %s", alpha.id
    ) == [True]
