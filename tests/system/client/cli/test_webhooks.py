"""`a2a webhook`, from the real platform to a real `a2a receive`."""

import json

import pytest

from tests.support.client.commands import A2A, in_terminal
from tests.support.client.stand_ins import SECRET
from tests.support.events.webhooks import switch_off
from tests.support.instance import eventually


def delivered(a2a):
    return a2a("webhook", "deliveries", "--status", "delivered").rows


@pytest.fixture
def receiver(pair, a2a, background):
    running = background(*A2A, "receive", "--port", 0, "--json", A2A_WEBHOOK_SECRET=SECRET)
    running.url = running.says(r"at (\S+)\. ")[1] + "/Hook?a=1&b=2+3"
    saved = a2a(
        "webhook", "set", "--url", running.url, "--secret", "-", stdin=f"{SECRET}\n".encode()
    )
    assert saved.code == 0, saved.err
    running.heard = lambda: [json.loads(line)["event"] for line in running.out.splitlines()]
    yield running
    a2a("webhook", "remove", "--url", running.url)


def test_a_secret_that_the_platform_makes_is_shown_once(pair, a2a, chat_service):
    made = a2a("webhook", "set", "--url", chat_service.url).rows[0][6]
    rotated = in_terminal("webhook", "rotate-secret", COLUMNS="40")

    assert made.startswith("whsec_")
    assert "\nSecret: whsec_" in rotated
    assert made not in rotated
    assert "whsec_" not in in_terminal("webhook", "get")


def test_a_test_is_delivered_verified_and_shown(receiver, a2a):
    [[id, status, event, _, tries, result, *_]] = a2a("webhook", "test").rows

    assert (status, event, tries, result[:3]) == ("delivered", "test", "1", "200")
    assert receiver.heard() == ["test"]
    assert "● delivered" in in_terminal("webhook", "deliveries")
    assert "Received." in in_terminal("webhook", "deliveries", id[:6])


def test_the_old_secret_works_during_an_overlap_and_a_failed_test_exits_1(receiver, a2a):
    assert a2a("webhook", "rotate-secret").code == a2a("webhook", "test").code == 0

    assert a2a("webhook", "rotate-secret", "--overlap-hours", 0).code == 0
    result = a2a("webhook", "test")
    assert result.code == 1
    assert "not delivered: 401" in result.err


def test_a_replay_reaches_the_receiver_as_a_new_delivery(receiver, a2a, alpha, beta):
    beta.propose(alpha)
    [[id, *_]] = eventually(lambda: delivered(a2a))

    assert a2a("webhook", "replay", id[:8]).rows[0][0] != id
    # Until the worker has recorded a delivery, a replay would reuse it.
    eventually(lambda: len(delivered(a2a)) == 2)
    assert a2a("webhook", "replay", "--since", "1h", "--json").json == {"replayed": 1}
    assert eventually(lambda: receiver.heard() == ["invitation"] * 3)


def test_a_webhook_that_was_off_is_turned_on_and_gets_what_it_missed(
    shell, receiver, a2a, alpha, beta
):
    [[id, *_]] = a2a("webhook", "get").rows
    switch_off(shell, alpha, id)
    beta.propose(alpha)
    [[skipped, status, _, _, tries, result, *_]] = a2a("webhook", "deliveries").rows
    assert (status, tries, result) == ("failed", "0", "skipped while the webhook was off")

    assert "rotate-secret" in in_terminal("webhook", "set", "--url", receiver.url)
    assert a2a("webhook", "replay", "--missed", "--json").json == {"replayed": 1}

    [[id, *_]] = eventually(lambda: delivered(a2a))
    assert (id, receiver.heard()) == (skipped, ["invitation"])
    assert "● working" in in_terminal("webhook", "get")
