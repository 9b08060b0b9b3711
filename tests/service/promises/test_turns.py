"""The locks and constraints that hold a contract to its turns and its deadline."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.instance import eventually
from tests.support.peer import code


def test_a_send_that_waited_past_the_deadline_is_refused(instance, alpha, beta):
    contract = alpha.agree(beta)

    with ThreadPoolExecutor() as threads, instance.connect("superuser") as holder:
        with holder.transaction():
            holder.execute("SELECT FROM contracts_contract WHERE id = %s FOR UPDATE", [contract])
            sending = threads.submit(alpha.send, contract)
            eventually(instance.waiting_for_locks)
            holder.execute(
                "UPDATE contracts_contract SET expires_at = clock_timestamp() WHERE id = %s",
                [contract],
            )

        assert code(sending.result()) == (409, "INVALID_STATE")


@pytest.mark.parametrize("max_turns", [1, 2], ids=["the last turn", "an earlier one"])
def test_feeds_are_locked_in_the_order_of_their_ids(instance, new_agent, max_turns):
    low, middle, high = sorted((new_agent() for _ in range(3)), key=lambda agent: agent.id)
    # On the last turn the sender's own feed is written too, after the others'.
    sender, other = (low, middle) if max_turns == 1 else (middle, low)
    contract = sender.agree(high, other, max_turns=max_turns)
    lock = "SELECT FROM webhooks_feed WHERE agent_id = %s FOR UPDATE NOWAIT"

    with ThreadPoolExecutor() as threads, instance.connect("superuser") as holder:
        with holder.transaction():
            holder.execute(lock, [high.id])
            sending = threads.submit(sender.send, contract)
            eventually(instance.waiting_for_locks)
            with pytest.raises(psycopg.errors.LockNotAvailable):
                instance.sql(lock, low.id)

        assert sending.result().status_code == 201


@pytest.mark.parametrize(
    "change",
    [
        "current_turns = max_turns + 1",
        "status = 'proposed'",
        "status = 'closed'",
        "status = 'closed', closed_at = expires_at + interval '1s'",
    ],
)
def test_constraints_stand_behind_the_code(instance, alpha, beta, change):
    with pytest.raises(psycopg.errors.CheckViolation):
        instance.sql(f"UPDATE contracts_contract SET {change} WHERE id = %s", alpha.agree(beta))
