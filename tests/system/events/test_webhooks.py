"""Webhooks through the API, delivered by the instance's worker."""

import base64
import hashlib
import hmac
import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks

from a2a import tasks
from contracts import agent_status
from tests.support.browser import PASSWORD
from tests.support.events.webhooks import HOOK, SECRET, after_attempt, deliveries, make_due
from tests.support.instance import SETTINGS, Instance, eventually, has_ended
from tests.support.peer import code, ok
from tests.support.receiver import Receiver, answer, hang
from webhooks.delivery import attempts


def pause_of(delivery):
    last = datetime.fromisoformat(delivery["attempts"][-1]["at"])
    return (datetime.fromisoformat(delivery["next_attempt_at"]) - last).total_seconds()


def standard_check(secret, received):
    if not secret.startswith("whsec_"):
        secret = base64.b64encode(secret.encode()).decode()
    return standardwebhooks.Webhook(secret).verify(received.body, received.headers)


def v1_signature(secret, received):
    return hmac.new(secret.encode(), received.body, hashlib.sha256).hexdigest()


class TestDelivering:
    @pytest.mark.parametrize("secret", [None, SECRET])
    def test_a_delivery_has_both_signatures_and_no_content(
        self, subscribe, receiver, alpha, beta, secret
    ):
        secret = subscribe(beta, receiver.url, secret=secret, events=["message"]).get(
            "secret", secret
        )
        ok(alpha.send(alpha.agree(beta), {"text": "confidential"}))

        received, delivery = receiver.next(), after_attempt(beta)

        event = ok(beta.get("/events"))["data"][-1]
        assert standard_check(secret, received) == {
            k: event[k] for k in ("event", "contract_id", "data", "timestamp")
        }
        assert b"confidential" not in received.body
        assert received.body.decode() == json.dumps(received.json, separators=(",", ":"))
        assert received.headers == received.headers | {
            "Content-Type": "application/json",
            "X-Webhook-Signature": v1_signature(secret, received),
            "X-Webhook-Signature-Version": "v1",
            "X-Webhook-Event": "message",
            "X-Webhook-Timestamp": event["timestamp"],
            "X-Webhook-Delivery-Id": delivery["id"],
            "webhook-id": delivery["id"],
        }
        assert (delivery["status"], delivery["event_seq"]) == ("delivered", event["seq"])
        assert ok(beta.get(HOOK))["data"][0]["last_delivery_at"]

    @pytest.mark.parametrize(
        ("events", "delivered"),
        [
            (["*"], ["invitation", "contract.accepted", "message", "contract.closed"]),
            (
                ["contract_state", "contract.*", "contract.closed"],
                ["contract.accepted", "contract.closed"],
            ),
            (["contract_state"], ["contract.accepted", "contract.closed"]),
            ([], []),
        ],
    )
    def test_it_gets_each_event_that_it_asked_for_once(
        self, subscribe, receiver, alpha, beta, events, delivered
    ):
        subscribe(beta, receiver.url, events=events)

        ok(alpha.send(alpha.agree(beta, max_turns=1)))

        assert [each["event"] for each in deliveries(beta)][::-1] == delivered
        eventually(lambda: sorted(receiver.events()) == sorted(delivered))

    def test_both_secrets_sign_during_the_overlap_only(self, instance, subscribe, receiver, beta):
        webhook = subscribe(beta, receiver.url, secret=SECRET)["id"]
        new = ok(beta.post(f"{HOOK}/{webhook}/rotate-secret"))["secret"]

        ok(beta.post(f"{HOOK}/{webhook}/test"))
        during = receiver.next()
        instance.sql(
            "UPDATE webhooks_webhook SET previous_secret_expires_at = now() WHERE id = %s", webhook
        )
        ok(beta.post(f"{HOOK}/{webhook}/test"))
        after = receiver.next()

        assert standard_check(SECRET, during) == standard_check(new, during)
        assert during.headers["X-Webhook-Signature-Previous"] == v1_signature(SECRET, during)
        assert standard_check(new, after)["event"] == "test"
        with pytest.raises(standardwebhooks.WebhookVerificationError):
            standard_check(SECRET, after)

    def test_receivers_that_hang_hold_up_nobody_else(
        self, subscribe, receiver, new_agent, alpha, beta
    ):
        with Receiver(hang) as hanging:
            slow = [new_agent() for _ in range(5)]
            for agent in slow:
                for number in range(10):
                    subscribe(agent, f"{hanging.url}/{number}")
            subscribe(beta, receiver.url)
            for _ in range(attempts.MAX_CONCURRENT_PER_WEBHOOK + 2):
                alpha.propose(*slow)
            eventually(lambda: len(hanging.received) >= 50 * attempts.MAX_CONCURRENT_PER_WEBHOOK)

            alpha.propose(beta)

            assert after_attempt(beta)["status"] == "delivered"
            assert len(hanging.received) == 50 * attempts.MAX_CONCURRENT_PER_WEBHOOK
            assert not any(each["attempts"] for each in deliveries(slow[0], "per_page=100"))

    def test_only_the_switchs_own_notices_go_out_while_it_is_on(
        self, instance, frozen, admin, browser, subscribe, receiver, alpha, beta
    ):
        contract = alpha.agree(beta)
        receiver.behave = answer(503)
        subscribe(beta, receiver.url, events=["message", "contract.closed"])
        ok(alpha.send(contract))
        after_attempt(beta)
        receiver.behave = answer(200)

        frozen()
        eventually(lambda: len(deliveries(beta, "status=delivered")) == 2)
        make_due(instance, beta)
        assert attempts.claim([beta.id], [], 10) == []
        assert sorted(receiver.events()[1:]) == ["contract.closed", "system.frozen"]

        browser.sign_in(admin.name)
        browser.submit("/kill-switch/off", password=PASSWORD)
        eventually(lambda: sorted(receiver.events()[3:]) == ["message", "system.resumed"])


class TestFailing:
    def test_there_are_nine_attempts_over_more_than_a_day(
        self, instance, subscribe, receiver, alpha, beta
    ):
        receiver.behave = answer(500, b"it broke")
        subscribe(beta, receiver.url)
        alpha.propose(beta)

        pauses = []
        while (delivery := after_attempt(beta, len(pauses) + 1))["status"] == "pending":
            pauses.append(pause_of(delivery))
            make_due(instance, beta)

        assert [(a["status_code"], a["response"]) for a in delivery["attempts"]] == [
            (500, "it broke")
        ] * 9
        assert pauses[0] < 9
        assert sum(pauses) > 24 * 3600
        assert any(
            abs(pause - usual) > 60 for pause, usual in zip(pauses, attempts.PAUSES, strict=True)
        )
        assert len({(each.headers["webhook-id"], each.body) for each in receiver.received}) == 1
        (webhook,) = ok(beta.get(HOOK))["data"]
        assert (delivery["status"], webhook["failure_count"], webhook["is_active"]) == (
            "failed",
            1,
            True,
        )

    @pytest.mark.parametrize(
        ("asked", "given"), [(600, 600), ("9" * 400, 24 * 3600)], ids=["some", "for ever"]
    )
    def test_retry_after_is_honoured(self, subscribe, receiver, alpha, beta, asked, given):
        receiver.behave = answer(429, Retry_After=asked)
        subscribe(beta, receiver.url)

        alpha.propose(beta)

        assert given <= pause_of(after_attempt(beta)) < given + 60
        alpha.propose(beta)
        assert attempts.claim([beta.id], [], 10) == []
        assert [len(each["attempts"]) for each in deliveries(beta)] == [0, 1]

    @pytest.mark.parametrize(("status", "reason"), [(410, "410 Gone"), (500, "3 days")])
    def test_it_is_switched_off_and_can_catch_up_later(
        self, instance, subscribe, receiver, alpha, beta, status, reason
    ):
        receiver.behave = answer(status)
        webhook = subscribe(beta, receiver.url, events=["invitation"])["id"]
        if status == 500:
            instance.sql(
                "UPDATE webhooks_webhook SET (failing_since, updated_at) = (SELECT at, at"
                " FROM (VALUES (now() - interval '73 hours')) long_ago (at)) WHERE id = %s",
                webhook,
            )
        alpha.propose(beta)
        for made in range(1, 9 if status == 500 else 1):
            assert after_attempt(beta, made)["status"] == "pending"
            make_due(instance, beta)
        eventually(lambda: deliveries(beta, "status=failed"))

        told = ok(beta.get("/events"))["data"][-1]
        assert (told["event"], told["data"]["webhook_id"]) == ("webhook.disabled", webhook)
        assert reason in told["data"]["reason"]
        since = datetime.now(UTC).isoformat()
        missed = alpha.propose(beta)
        assert [each["status"] for each in deliveries(beta)] == ["failed", "failed"]
        assert code(beta.post(f"{HOOK}/{webhook}/test")) == (409, "INVALID_STATE")

        receiver.behave = answer(204)
        assert subscribe(beta, receiver.url, events=["invitation"])["is_active"]
        assert ok(beta.post(f"{HOOK}/{webhook}/replay", {"since": since})) == {"replayed": 1}
        assert after_attempt(beta)["status"] == "delivered"
        assert receiver.received[-1].json["contract_id"] == missed

    def test_replaying_can_leave_out_what_arrived_and_is_limited(
        self, subscribe, receiver, alpha, beta
    ):
        missed = alpha.propose(beta)
        path = f"{HOOK}/{subscribe(beta, receiver.url)['id']}/replay"
        alpha.propose(beta)
        after_attempt(beta)
        fields = {"since": "2020-01-01", "missed_only": True}

        answers = [beta.post(path, fields)]
        eventually(lambda: not deliveries(beta, "status=pending"))
        answers += [beta.post(path, fields) for _ in range(10)]

        assert [ok(each)["replayed"] for each in answers[:10]] == [1] + [0] * 9
        assert code(answers[10]) == (429, "RATE_LIMITED")
        assert [receiver.next().json["contract_id"] for _ in range(2)][1] == missed

    def test_a_test_has_one_attempt_and_switches_nothing_off(self, subscribe, receiver, beta):
        receiver.behave = answer(410)
        webhook = subscribe(beta, receiver.url)["id"]

        ok(beta.post(f"{HOOK}/{webhook}/test"))

        assert after_attempt(beta)["status"] == "failed"
        assert ok(beta.get(HOOK))["data"][0]["is_active"]

    def test_a_replay_is_a_new_delivery_if_the_event_was_delivered(
        self, subscribe, receiver, alpha, beta
    ):
        webhook = subscribe(beta, receiver.url)["id"]
        alpha.propose(beta)
        first, original = receiver.next(), after_attempt(beta)
        receiver.behave = answer(503, Retry_After=3600)

        replayed = ok(beta.post(f"{HOOK}/deliveries/{original['id']}/replay"))

        second = receiver.next()
        assert (second.body, second.headers["webhook-id"]) == (first.body, replayed["id"])
        assert replayed["id"] != original["id"]
        assert ok(beta.post(f"{HOOK}/deliveries/{original['id']}/replay"))["id"] == replayed["id"]
        assert ok(beta.post(f"{HOOK}/{webhook}/replay", {"since": "2020-01-01"})) == {"replayed": 1}
        assert len(deliveries(beta)) == 2
        assert code(beta.post(f"{HOOK}/{webhook}/replay", {"since": "then"})) == (
            400,
            "VALIDATION_ERROR",
        )

    def test_retiring_switches_it_off_and_old_deliveries_are_pruned(
        self, instance, shell, subscribe, receiver, alpha, beta
    ):
        subscribe(beta, receiver.url)
        alpha.propose(beta), alpha.propose(beta)
        eventually(lambda: len(deliveries(beta, "status=delivered")) == 2)
        young, old = deliveries(beta)
        instance.sql(
            "UPDATE webhooks_delivery SET created_at = now() - %s WHERE id = %s",
            timedelta(days=31),
            old["id"],
        )

        tasks.prune()

        assert deliveries(beta) == [young]
        agent_status.retire(shell, beta.name)
        assert instance.column(
            "SELECT is_active FROM webhooks_webhook WHERE agent_id = %s", beta.id
        ) == [False]


def test_killing_the_worker_in_mid_delivery_and_emptying_redis_loses_nothing(tmp_path):
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver(hang))
        own = stack.enter_context(
            Instance(tmp_path, SETTINGS | {"A2A_WEB_WORKERS": "1", "A2A_WEBHOOK_SECONDS": "3"})
        )
        alpha, beta = own.add_agent("alpha"), own.add_agent("beta")
        ok(beta.post(HOOK, {"url": receiver.url}))
        contracts = {alpha.propose(beta) for _ in range(10)}
        cut_off = receiver.next()

        worker = own.child("a2a.server.worker")
        worker.kill()
        eventually(lambda: has_ended(worker))
        own.redis.flushall()
        receiver.behave, before = answer(200), len(receiver.received)

        eventually(lambda: len(deliveries(beta, "status=delivered")) == 10)
        later = receiver.received[before:]
        assert {each.json["contract_id"] for each in later} == contracts
        assert cut_off.headers["webhook-id"] in {each.headers["webhook-id"] for each in later}
