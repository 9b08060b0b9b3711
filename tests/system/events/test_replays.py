"""Replays double nothing, a webhook that is off can catch up, and what is stored stays small."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from unittest.mock import patch

import pytest

from a2a import tasks
from core.refusals import RateLimited, Refusal
from tests.support.events.webhooks import (
    HOOK,
    after_attempt,
    deliveries,
    make_due,
    switch_off,
    with_own_connection,
)
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.receiver import answer
from webhooks.delivery import attempts, replays


def ids_of(received):
    return sorted(each.headers["webhook-id"] for each in received)


def health(agent):
    return ok(agent.get(HOOK))["data"][0]["health"]


def settled(agent):
    eventually(lambda: not deliveries(agent, "status=pending"))
    return deliveries(agent, "per_page=100")


@pytest.fixture
def webhook(subscribe, receiver, beta):
    return subscribe(beta, receiver.url, events=["*"])["id"]


@pytest.fixture
def page(browser, admin, beta, webhook):
    browser.sign_in(admin.name)
    return f"/agents/{beta.name}/webhooks/{webhook}"


@pytest.mark.parametrize("how", ["missed", "since", "one", "dashboard"])
def test_pending_deliveries_go_out_now_under_their_own_ids(
    browser, page, receiver, webhook, alpha, beta, how
):
    receiver.behave = answer(500, Retry_After=3600)
    alpha.propose(beta)
    after_attempt(beta)
    alpha.propose(beta), alpha.propose(beta)
    pending = sorted(each["id"] for each in deliveries(beta, "status=pending"))
    receiver.behave = answer(200)

    if how == "one":
        tried = deliveries(beta)[-1]["id"]  # the other two only wait for the webhook's rest to end
        assert ok(beta.post(f"{HOOK}/deliveries/{tried}/replay"))["id"] == tried
    elif how == "dashboard":
        browser.submit(f"{page}/replay", since="", missed_only="on")
        assert "3 events are being sent" in browser.words(page)
    else:
        fields = {"since": "2020-01-01"} if how == "since" else None
        assert ok(beta.post(f"{HOOK}/{webhook}/replay", fields)) == {"replayed": 3}

    assert [each["status"] for each in settled(beta)] == ["delivered"] * 3
    assert ids_of(receiver.received[1:]) == pending


@pytest.mark.parametrize(("status", "posts"), [(200, 1), (503, 2)])
def test_a_replay_during_an_attempt_goes_out_only_if_that_fails(
    receiver, webhook, alpha, beta, status, posts
):
    released = Event()
    receiver.behave = lambda handler: (
        released.wait(90) and answer(status, Retry_After=3600)(handler)
    )
    alpha.propose(beta)
    under_way = receiver.next().headers["webhook-id"]
    receiver.behave = answer(200)

    assert ok(beta.post(f"{HOOK}/deliveries/{under_way}/replay"))["id"] == under_way
    assert ok(beta.post(f"{HOOK}/{webhook}/replay")) == {"replayed": 1}
    assert attempts.claim([beta.id], [], 10) == []
    released.set()

    assert [(each["status"], each["attempts_made"]) for each in settled(beta)] == [
        ("delivered", posts)
    ]
    assert ids_of(receiver.received) == [under_way] * posts


def test_a_replay_starts_the_retries_again(instance, receiver, webhook, alpha, beta):
    receiver.behave = answer(500)
    alpha.propose(beta)
    delivery = after_attempt(beta)["id"]
    instance.sql("UPDATE webhooks_delivery SET attempts_made = 8 WHERE id = %s", delivery)
    make_due(instance, beta)
    assert settled(beta)[0]["status"] == "failed"

    ok(beta.post(f"{HOOK}/deliveries/{delivery}/replay"))

    assert after_attempt(beta, 3).items() >= {"id": delivery, "status": "pending"}.items()


def test_it_starts_at_the_first_miss_however_old(instance, subscribe, receiver, alpha, beta):
    alpha.propose(beta, title="Before the webhook")
    webhook = subscribe(beta, receiver.url)["id"]
    receiver.behave = answer(410)
    missed = alpha.propose(beta)
    settled(beta)
    for table, column in (("event", "created_at"), ("delivery", "occurred_at")):
        aged = f"UPDATE webhooks_{table} SET {column} = {column} - interval '9 days'"
        instance.sql(f"{aged} WHERE agent_id = %s", beta.id)
    receiver.behave = answer(200)
    subscribe(beta, receiver.url)
    arrived = alpha.propose(beta)
    settled(beta)

    assert ok(beta.post(f"{HOOK}/{webhook}/replay", {})) == {"replayed": 1}

    settled(beta)
    assert [each.json["contract_id"] for each in receiver.received] == [missed, arrived, missed]
    assert ok(beta.post(f"{HOOK}/{webhook}/replay", {})) == {"replayed": 0}


def test_one_that_is_off_gets_nothing_and_catches_up_once_a_person_turns_it_on(
    instance, shell, frozen, browser, page, receiver, webhook, alpha, beta
):
    switch_off(shell, beta, webhook)
    alpha.propose(beta)
    frozen()
    skipped = deliveries(beta)
    assert [(each["event"], each["status"], each["attempts"]) for each in skipped[::-1]] == [
        (event, "failed", []) for event in ("invitation", "system.frozen", "contract.cancelled")
    ]
    assert "Skipped while the webhook was off" in browser.words(page)

    browser.submit(f"{page}/on")
    assert attempts.claim([beta.id], [], 10) == receiver.received == []
    browser.submit(f"{page}/replay", since="2020-01-01")

    assert "3 events are queued until the kill switch is off" in browser.words(page)
    pending = deliveries(beta)
    assert [each["id"] for each in pending] == [each["id"] for each in skipped]
    assert "failed" not in {each["status"] for each in pending}


def test_a_new_secret_is_advised_until_there_is_one(shell, browser, page, receiver, webhook, beta):
    def is_advised():
        shown = "Give it a new secret" in browser.words(page)
        assert ok(beta.get(HOOK))["data"][0]["needs_new_secret"] == shown
        return shown

    secret = ok(beta.post(f"{HOOK}/{webhook}/rotate-secret"))["secret"]
    assert not is_advised()
    switch_off(shell, beta, webhook)
    ok(beta.post(HOOK, {"url": receiver.url, "secret": secret}))
    assert is_advised()
    ok(beta.post(f"{HOOK}/{webhook}/rotate-secret"))
    assert not is_advised()


def test_a_page_from_before_a_revocation_does_not_turn_it_on(
    shell, browser, page, receiver, webhook, alpha, beta
):
    receiver.behave = answer(410)
    alpha.propose(beta)
    eventually(lambda: health(beta) == "off")
    assert "new secret" not in browser.words(page)
    seen = browser.version_on(page)
    switch_off(shell, beta, webhook)

    assert browser.submit(f"{page}/on", version=seen).status_code == 409
    assert health(beta) == "off"


def test_an_event_that_commits_as_it_goes_off_is_not_left_pending(instance, shell, webhook, beta):
    with ThreadPoolExecutor() as threads, instance.connect("superuser") as sender:
        with sender.transaction():
            sender.execute("SELECT a2a.publish(NULL, 'late', NULL, '{}', %s::uuid[])", [[beta.id]])
            sender.execute(
                "UPDATE webhooks_delivery SET next_attempt_at = '2999-01-01' WHERE agent_id = %s",
                [beta.id],
            )
            going_off = threads.submit(with_own_connection, switch_off, shell, beta, webhook)
            eventually(instance.waiting_for_locks)
        going_off.result()

    assert [each["status"] for each in deliveries(beta)] == ["failed"]


def test_it_is_working_only_if_its_last_attempt_succeeded(
    browser, page, subscribe, receiver, webhook, alpha, beta
):
    def shown():
        assert re.search(r"Webhook (\w+)", browser.words(page))[1].lower() == health(beta)
        return health(beta)

    assert shown() == "untried"
    alpha.propose(beta)
    settled(beta)
    assert shown() == "working"
    receiver.behave = answer(500)
    failed = ok(beta.post(f"{HOOK}/{webhook}/test"))["id"]
    settled(beta)
    assert shown() == "failing"
    subscribe(beta, receiver.url)
    assert shown() == "failing"

    ok(beta.post(f"{HOOK}/{webhook}/test"))
    settled(beta)
    receiver.behave = answer(204)
    ok(beta.post(f"{HOOK}/deliveries/{failed}/replay"))
    settled(beta)
    assert shown() == "working"
    assert "Answered 204" in browser.words(f"/agents/{beta.name}")


class TestStorage:
    def test_only_the_newest_attempts_are_kept_in_full(self, instance, receiver, webhook, beta):
        receiver.behave = answer(500, b"x" * 2000)
        tests = [ok(beta.post(f"{HOOK}/{webhook}/test"))["id"] for _ in range(3)]
        for delivery in [tests[0], *[tests[2]] * attempts.ATTEMPTS_KEPT_IN_FULL, tests[1]]:
            settled(beta)
            ok(beta.post(f"{HOOK}/deliveries/{delivery}/replay"))

        kept = {
            each["id"]: (each["attempts_made"], [len(a["response"]) for a in each["attempts"]])
            for each in settled(beta)
        }

        assert [kept[each] for each in tests] == [(2, [0]), (2, [1024]), (51, [1024] * 49)]

    def test_a_delivery_holds_no_copy_of_its_event_and_goes_with_it(
        self, instance, receiver, webhook, alpha, beta
    ):
        ok(alpha.act("cancel", alpha.propose(beta), {"reason": "a long reason"}))
        settled(beta)
        ok(beta.post(f"{HOOK}/{webhook}/replay", {"since": "2020-01-01"}))
        settled(beta)

        assert sum(b"a long reason" in each.body for each in receiver.received) == 2
        assert instance.column(
            "SELECT DISTINCT data FROM webhooks_delivery WHERE webhook_id = %s", webhook
        ) == [None]
        aged = "UPDATE webhooks_event SET created_at = '2020-01-01' WHERE agent_id = %s AND seq = 1"
        instance.sql(aged, beta.id)
        tasks.prune()
        assert [each["event"] for each in deliveries(beta)] == ["contract.cancelled"] * 2

    def test_a_removed_webhooks_deliveries_go_with_the_next_pruning(
        self, instance, subscribe, receiver, webhook, alpha, beta
    ):
        kept = subscribe(beta, f"{receiver.url}/kept")["id"]
        alpha.propose(beta)
        settled(beta)
        ok(beta.request("DELETE", HOOK, {"url": receiver.url}))

        tasks.prune()

        left = "SELECT webhook_id::text FROM webhooks_delivery WHERE agent_id = %s"
        assert instance.column(left, beta.id) == [kept]

    def test_replays_add_only_so_many_deliveries_a_day(self, shell, receiver, webhook, alpha, beta):
        alpha.propose(beta), alpha.propose(beta)
        delivered = settled(beta)[0]["id"]
        everything = shell, beta.name, webhook, {"since": "2020-01-01"}

        with (
            patch.object(replays, "NEW_DELIVERIES_PER_DAY", 1),
            pytest.raises(Refusal, match="later"),
        ):
            replays.since(*everything)
        with patch.object(replays, "NEW_DELIVERIES_PER_DAY", 3):
            assert replays.since(*everything) == 2
            settled(beta)
            with pytest.raises(RateLimited):
                replays.since(*everything)
            receiver.behave = answer(500, Retry_After=3600)
            replays.one(shell, beta.name, delivered)
            with pytest.raises(RateLimited):
                replays.one(shell, beta.name, deliveries(beta)[-1]["id"])
            assert replays.since(shell, beta.name, webhook, {}) == 1

        assert len(deliveries(beta)) == 2 + 3
