"""Writes that wait together share a transaction, and each ends as it would have alone."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from tests.support import jobs
from tests.support.instance import eventually
from tests.support.peer import code, http, ok
from tests.support.promises.shared_commits import LOCK_CONTRACT
from tests.support.races import holding

LOCK_JOB = "SELECT FROM contracts_job WHERE id = %s FOR UPDATE"


@contextmanager
def trigger(instance, contract, action, *, at_commit=False):
    """Have PostgreSQL run `action` for each message that is stored in this contract."""
    instance.sql(f"""
        CREATE FUNCTION public.meddle() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
        AS $$ BEGIN {action}; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER meddles AFTER INSERT ON contracts_message
        {"INITIALLY DEFERRED" if at_commit else ""} FOR EACH ROW
        WHEN (NEW.contract_id = '{contract}') EXECUTE FUNCTION public.meddle()
    """)
    try:
        yield
    finally:
        instance.sql("DROP FUNCTION public.meddle CASCADE")


def transactions(instance, *answers):
    """The ids of the transactions that wrote these answers' audit entries."""
    ids = [each.headers["X-Request-Id"] for each in answers]
    found = instance.column("SELECT xmin::text FROM audit_entry WHERE request_id = ANY (%s)", ids)
    assert len(found) >= len(ids)
    return set(found)


def test_sends_requests_and_claims_that_wait_share_one_transaction(
    instance, together, alpha, beta, gamma
):
    contract, other = alpha.agree(beta), gamma.agree(beta)
    task = jobs.start(instance, alpha, gamma)

    started = together(
        lambda: alpha.send(contract, {"n": 1}),
        lambda: beta.send(contract, {"n": 2}),
        lambda: jobs.try_ask(gamma, beta, contract_id=other),
        lambda: task.do("claim"),
    )

    first, second, asked, claimed = answers = [each.result() for each in started]
    assert [(ok(e)["turn_number"], ok(e)["content"]) for e in (first, second)] == [
        (1, {"n": 1}),
        (2, {"n": 2}),
    ]
    assert (ok(asked)["contract_id"], ok(claimed)["task"]["id"]) == (other, task.id)
    assert len(transactions(instance, *answers)) == 1


def test_each_write_is_judged_after_those_before_it(instance, together, alpha, beta, gamma):
    short, other = alpha.agree(beta, max_turns=2), gamma.agree(beta)

    started = together(
        lambda: alpha.send(short, key="once"),
        lambda: alpha.send(short, key="once"),
        lambda: gamma.send(short),
        lambda: beta.send(short),
        lambda: beta.send(short),
        lambda: gamma.send(other),
    )

    first, repeat, foreign, last, late, beside = (each.result() for each in started)
    assert ok(repeat)["id"] == ok(first)["id"]
    assert [code(foreign), code(late)] == [(404, "NOT_FOUND"), (409, "INVALID_STATE")]
    assert len(transactions(instance, first, last, beside)) == 1
    assert len(alpha.messages(short)) == 2


@pytest.mark.parametrize("at_commit", [False, True])
def test_a_fault_in_one_write_leaves_the_others_stored_once(
    instance, together, alpha, beta, gamma, at_commit
):
    sound, faulty = alpha.agree(beta), gamma.agree(beta)

    with trigger(instance, faulty, "RAISE data_exception", at_commit=at_commit):
        started = together(
            lambda: alpha.send(sound), lambda: gamma.send(faulty), lambda: beta.send(sound)
        )
        statuses = [each.result().status_code for each in started]

    assert statuses == [201, 500, 201]
    assert [len(beta.messages(each)) for each in (sound, faulty)] == [2, 0]


def test_nobody_is_answered_before_the_commit(instance, together, alpha, beta, gamma):
    one, other = alpha.agree(beta), gamma.agree(beta)

    with trigger(instance, other, "PERFORM pg_advisory_xact_lock(7, 7)", at_commit=True):
        with holding(instance, "SELECT pg_advisory_xact_lock(7, 7)"):
            started = together(lambda: alpha.send(one), lambda: gamma.send(other))
            eventually(instance.waiting_for_locks)
            assert alpha.messages(one) == []
            assert not any(each.done() for each in started)
        answers = [each.result() for each in started]

    assert len(transactions(instance, *answers)) == 1


def test_if_the_connection_breaks_each_write_is_told_and_none_is_tried_again(
    instance, together, alpha, beta, gamma
):
    one, other = alpha.agree(beta), gamma.agree(beta)
    hang_up = "PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(60)"

    with trigger(instance, other, hang_up, at_commit=True):
        started = together(lambda: alpha.send(one), lambda: gamma.send(other))
        assert [code(each.result()) for each in started] == [(503, "UNAVAILABLE")] * 2

    assert alpha.messages(one) == []


@pytest.mark.parametrize("locked", ["contract", "agent", "job"])
def test_a_write_that_meets_a_lock_leaves_the_others_to_commit_together(
    instance, together, new_agent, alpha, beta, gamma, locked
):
    task, own = jobs.start(instance, new_agent(), gamma), alpha.agree(beta)
    plain = gamma.agree(beta)
    write, *lock = {
        "contract": (partial(gamma.send, plain), LOCK_CONTRACT, plain),
        "agent": (partial(gamma.send, plain), "SELECT a2a.lock_agent(%s)", gamma.id),
        "job": (task.reply, LOCK_JOB, task.now()["job_id"]),
    }[locked]

    with holding(instance, *lock):
        before, stuck, after = together(lambda: alpha.send(own), write, lambda: beta.send(own))
        assert len(transactions(instance, before.result(), after.result())) == 1
        assert not stuck.done()

    ok(stuck.result())


def test_a_locked_feed_holds_up_only_the_writes_that_need_it(
    instance, together, new_agent, alpha, beta, gamma
):
    blocked, own = new_agent().agree(gamma, beta), alpha.agree(beta)

    with holding(instance, "SELECT FROM webhooks_feed WHERE agent_id = %s FOR UPDATE", gamma.id):
        stuck, free = together(lambda: beta.send(blocked), lambda: alpha.send(own))
        ok(free.result(10))
        assert not stuck.done()

    ok(stuck.result())


def test_a_lone_write_that_waits_for_a_lock_holds_up_no_stranger(instance, alpha, beta, gamma):
    locked, own = alpha.agree(beta), gamma.agree(beta)

    with ThreadPoolExecutor(2) as threads, holding(instance, LOCK_CONTRACT, locked):
        stuck = threads.submit(alpha.send, locked)
        eventually(instance.waiting_for_locks)
        ok(threads.submit(gamma.send, own).result(10))

    ok(stuck.result())


def test_writes_that_wait_for_the_kill_switch_are_refused(instance, together, alpha, beta):
    contract = alpha.agree(beta)
    requests = [
        e.build("POST", f"/contracts/{contract}/messages", {"content": [1]}) for e in (alpha, beta)
    ]

    with instance.connect("superuser") as switch, ThreadPoolExecutor(1) as thread:

        def turn_on():
            with switch.transaction():
                switch.execute("SELECT a2a.lock_platform(true)")
                switch.execute("INSERT INTO access_killswitch VALUES (true, now(), 'a', 'b')")

        def send_once_it_waits():
            thread.submit(turn_on)
            eventually(lambda: instance.waiting_for_locks() == 2)
            return http.send(requests[1])

        try:
            started = together(lambda: http.send(requests[0]), send_once_it_waits)
            assert [code(each.result()) for each in started] == [(503, "SYSTEM_FROZEN")] * 2
        finally:
            instance.sql("DELETE FROM access_killswitch")
