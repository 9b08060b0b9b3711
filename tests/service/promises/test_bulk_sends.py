"""Plain sends that share a commit are stored by one statement, exactly as each would be alone."""

import json
import re
from functools import partial

import pytest

from tests.support import jobs, verifier
from tests.support.peer import code, http, ok

ROWS_OF_A_SEND = {
    "contracts_message": "contract_id = %(contract)s",
    "contracts_contract": "id = %(contract)s",
    "audit_entry": "contract_id = %(contract)s AND action = 'message.sent'",
    "webhooks_event": "contract_id = %(contract)s AND name = 'message'",
    "webhooks_delivery": "contract_id = %(contract)s AND event = 'message'",
    "webhooks_feed": "agent_id = ANY (%(agents)s)",
    "access_receipt": "agent_id = ANY (%(agents)s)",
    "access_usage": "agent_id = ANY (%(agents)s)",
}
RANDOM = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}|\d{4}-\d\d-\d\dT[\d:.]+"
    r"|(?<=agent[- ])[0-9a-f]{8}|2001:db8:[0-9a-f:]+|(?<=\"id\": )\d+",
    re.IGNORECASE,
)


def masked(value, agents):
    """Text in which only what must differ between two runs is hidden."""
    text = json.dumps(value)
    for number, agent in enumerate(agents):
        text = text.replace(agent.id, f"id {number}").replace(agent.name, f"name {number}")
    return RANDOM.sub("*", text)


def statements(instance, *answers):
    """How many statements stored these messages."""
    query = (
        "SELECT count(DISTINCT (xmin::text, cmin::text)) FROM contracts_message WHERE id = ANY (%s)"
    )
    return instance.column(query, [ok(each)["id"] for each in answers])[0]


def test_they_leave_the_same_rows_and_get_the_same_answers(
    instance, together, subscribe, receiver, new_agent
):
    def story(run):
        one, two, three = agents = [new_agent() for _ in range(3)]
        subscribe(three, receiver.url)
        contract = one.agree(two, three)
        answers = run(
            partial(one.send, contract, {"text": "caf\xe9 \0 \\ '"}, key="first"),
            partial(two.send, contract, [1.5], message_type="update", extras={"a": None}),
            partial(one.send, contract, {"n": 3}, key="third"),
        )
        named = {"contract": contract, "agents": [each.id for each in agents]}
        seen = {"answers": [masked(ok(each), agents) for each in answers]}
        with instance.connect("superuser") as connection:
            for table, condition in ROWS_OF_A_SEND.items():
                query = f"SELECT to_jsonb(t) AS row FROM {table} t WHERE {condition}"
                seen[table] = sorted(masked(e, agents) for e in connection.execute(query, named))
            hours = "SELECT round(extract(epoch FROM expires_at - now()) / 3600) AS hours"
            kept = f"{hours} FROM access_receipt WHERE agent_id = ANY (%(agents)s) ORDER BY 1"
            seen["hours"] = connection.execute(kept, named).fetchall()
        keys = ok(
            http.get(
                f"{instance.url}/.well-known/jwks.json", headers={"X-Forwarded-For": one.address}
            )
        )
        assert verifier.is_whole(two.get(f"/contracts/{contract}/transcript").content, keys)
        return seen, statements(instance, *answers)

    alone, many = story(lambda *calls: [call() for call in calls])
    shared, few = story(lambda *calls: [each.result() for each in together(*calls)])

    assert (many, few) == (3, 1)
    assert all(alone.values())
    assert shared == alone


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("UPDATE access_key SET revoked_at = now() WHERE agent_id = %(agent)s", "KEY_DEACTIVATED"),
        ("UPDATE access_agent SET status = 'suspended' WHERE id = %(agent)s", "AGENT_SUSPENDED"),
        ("UPDATE access_agent SET messages_per_hour = 1 WHERE id = %(agent)s", "RATE_LIMITED"),
        (
            "UPDATE contracts_contract SET expires_at = now() WHERE id = %(contract)s",
            "INVALID_STATE",
        ),
    ],
)
def test_what_would_refuse_a_lone_send_refuses_it_here(
    instance, together, alpha, beta, gamma, change, refusal
):
    contract, other = alpha.agree(beta), gamma.agree(beta)
    ok(alpha.send(contract))

    def change_and_send():
        with instance.connect("superuser") as connection:
            connection.execute(change, {"agent": alpha.id, "contract": contract})
        return gamma.send(other)

    refused, *others = together(
        partial(alpha.send, contract), change_and_send, partial(beta.send, other)
    )

    assert refused.result().json()["code"] == refusal
    assert statements(instance, *(each.result() for each in others)) == 1


@pytest.mark.parametrize(("limit", "used"), [(2, 0), (5, 3)])
def test_one_agents_sends_do_not_pass_its_hourly_limit_together(
    together, new_agent, beta, limit, used
):
    sender = new_agent(messages_per_hour=limit)
    send = partial(sender.send, sender.agree(beta))
    for _ in range(used):
        ok(send())

    assert [each.result().status_code for each in together(send, send, send)] == [201, 201, 429]


def test_a_repeat_and_a_replay_store_nothing_more(instance, together, alpha, beta):
    contract = alpha.agree(beta)
    first = ok(alpha.send(contract, key="once"))
    copied = beta.build("POST", f"/contracts/{contract}/messages", {"content": [1]})
    ok(http.send(copied))
    instance.redis.delete(*instance.redis.keys(f"a2a:nonce:{beta.key_id}:*"))

    send = partial(beta.send, contract)
    started = together(
        partial(alpha.send, contract, key="once"), partial(http.send, copied), send, send
    )

    repeat, replay, *others = (each.result() for each in started)
    assert (ok(repeat)["id"], code(replay)) == (first["id"], (401, "NONCE_REPLAY"))
    assert statements(instance, *others) == 1
    assert len(alpha.messages(contract)) == 4


def test_a_send_that_answers_a_task_or_is_faulty_is_not_taken_for_plain(
    instance, together, alpha, beta, gamma
):
    task, other = jobs.start(instance, alpha, beta), gamma.agree(alpha)

    answer, empty, stray = together(
        partial(beta.send, task.contract),
        partial(gamma.send, other, {}),
        partial(gamma.send, other, reply_to=task.id),
    )

    assert ok(answer.result())["task_state"] == "completed"
    assert [code(each.result())[1] for each in (empty, stray)] == [
        "EMPTY_MESSAGE",
        "VALIDATION_ERROR",
    ]


def test_beside_an_open_task_they_leave_it_and_its_turn_alone(instance, together, alpha, beta):
    contract = alpha.agree(beta, max_turns=5)
    tasks = [jobs.start(instance, alpha, beta, contract_id=contract)]
    ok(jobs.try_ask(beta, alpha, contract_id=contract))

    taken, kept = (each.result() for each in together(*[partial(beta.send, contract)] * 2))

    assert (ok(taken)["turn_number"], code(kept)) == (3, (409, "MAX_TURNS"))
    assert jobs.stored_states(*tasks) == ["working"]
