"""Every event reaches its agent, and a cursor skips none."""

import pytest

from a2a import tasks
from a2a.http import waiting
from contracts import agent_status, revocation
from tests.support.events.feed import feed, start_waiting, taken_slots
from tests.support.instance import eventually
from tests.support.peer import code, http, ok

__all__ = ["start_waiting"]  # pytest finds these fixtures here


def test_events_come_in_order_and_a_message_event_carries_the_message(alpha, beta, outsider):
    contract = alpha.agree(beta)
    sent = alpha.act("messages", contract, body=b'{"content": {"z": 1.10, "a": "\\u0000"}}')

    response = beta.get("/events")

    invitation, accepted, message = response.json()["data"]
    assert list(invitation) == ["id", "seq", "event", "contract_id", "data", "timestamp"]
    assert [(e["seq"], e["event"]) for e in (invitation, accepted, message)] == [
        (1, "invitation"),
        (2, "contract.accepted"),
        (3, "message"),
    ]
    assert sent.text in response.text
    assert message["message"]["id"] == message["data"]["message_id"]
    assert feed(outsider) == {"data": [], "next": 0, "epoch": response.json()["epoch"]}


def test_the_cursor_pages_through_the_feed(alpha, beta):
    for _ in range(5):
        alpha.propose(beta)

    def read(query):
        page = feed(beta, query)
        return [event["seq"] for event in page["data"]], page["next"]

    assert read("after=0&limit=2") == ([1, 2], 2)
    assert read("after=2&wait=60") == ([3, 4, 5], 5)
    assert read("after=5&wait=1") == read("after=Latest") == ([], 5)


@pytest.mark.parametrize(
    ("query", "valid"),
    [
        ("after=-1", "from 0 up"),
        ("after=1.5", "from 0 up"),
        ("after=²", "from 0 up"),
        ("wait=61", "0 to 60"),
        ("wait=x", "0 to 60"),
    ],
)
def test_a_bad_query_is_told_what_is_valid(alpha, query, valid):
    response = alpha.get(f"/events?{query}")

    assert code(response) == (400, "VALIDATION_ERROR")
    assert valid in response.json()["error"]


def test_a_cursor_outside_what_is_kept_is_told_the_oldest(instance, alpha, beta):
    def age(up_to):
        instance.sql(
            "UPDATE webhooks_event SET created_at = created_at - interval '31 days' WHERE agent_id = %s AND seq <= %s",
            beta.id,
            up_to,
        )
        tasks.prune()

    for _ in range(4):
        alpha.propose(beta)
    age(2)

    for after in (0, 1, 5, 10**30):
        refused = beta.get(f"/events?after={after}")
        assert code(refused) == (410, "CURSOR_EXPIRED")
        assert (refused.json()["oldest"], refused.json()["latest"]) == (3, 4)
    assert feed(beta, "after=2") == feed(beta)
    age(4)
    alpha.propose(beta)
    assert [event["seq"] for event in feed(beta, "after=4")["data"]] == [5]


def test_a_waiting_request_is_answered_by_the_next_event(instance, start_waiting, alpha, beta):
    answer = start_waiting(beta)

    contract = alpha.propose(beta)

    assert [event["contract_id"] for event in ok(answer.result())["data"]] == [contract]
    assert {"x-request-id", "x-ratelimit-limit"} <= answer.result().headers.keys()
    eventually(lambda: taken_slots(instance, beta) == 0)


def test_a_write_sends_its_wake_up_after_it_commits(instance, alpha, beta):
    contract = alpha.agree(beta)
    with instance.redis.pubsub(ignore_subscribe_messages=True) as channels:
        channels.subscribe(f"{waiting.CHANNEL_PREFIX}{beta.id}")
        channels.get_message(timeout=30)

        for write in (lambda: alpha.send(contract), lambda: alpha.act("close", contract)):
            ok(write())
            assert eventually(lambda: channels.get_message(timeout=1))


def test_it_is_answered_even_if_the_wake_up_is_lost(instance, start_waiting, beta):
    answer = start_waiting(beta)
    # The waiter looks once more as it sits down. Publish after that.
    with pytest.raises(TimeoutError):
        answer.result(timeout=0.3)

    instance.sql("SELECT a2a.publish(NULL, 'unannounced', NULL, '{}', %s::uuid[])", [beta.id])

    assert [event["event"] for event in ok(answer.result())["data"]] == ["unannounced"]


@pytest.mark.parametrize("ending", ["revoked", "retired", "expired"])
def test_it_ends_when_its_key_does(instance, shell, start_waiting, beta, ending):
    answer = start_waiting(beta)
    with pytest.raises(TimeoutError):
        answer.result(timeout=0.3)

    if ending == "revoked":
        revocation.revoke_key(shell, beta.name, beta.key_id)
    elif ending == "retired":
        agent_status.retire(shell, beta.name)
    else:
        instance.sql("UPDATE access_key SET expires_at = now() WHERE id = %s", beta.key_id)

    assert code(answer.result()) == (
        401,
        "KEY_EXPIRED" if ending == "expired" else "KEY_DEACTIVATED",
    )
    assert instance.audit("request_id", answer.result().headers["X-Request-Id"])


def test_the_feed_has_its_own_allowance(new_agent):
    agent = new_agent(requests_per_minute=1)

    assert [agent.get("/events").status_code for _ in range(11)] == [200] * 10 + [429]
    assert agent.get("/me").status_code == 200


def test_the_feed_stays_readable_under_the_kill_switch(frozen, start_waiting, beta):
    answer = start_waiting(beta)

    frozen()

    assert ok(answer.result())["data"] == ok(http.send(beta.build("GET", "/events")))["data"]
    assert ok(answer.result())["data"][0]["event"] == "system.frozen"
