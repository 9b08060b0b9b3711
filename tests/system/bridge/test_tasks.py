"""Tasks: holding, answering, ending, repeats, and the contracts that are made for them."""

import pytest

from tests.support.bridge.caller import Caller, fault, reply, state
from tests.support.peer import code, ok
from tests.support.races import at_once, sent_at_once


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


def test_a_cancellation_and_an_answer_at_once_leave_one_winner(caller, alpha, beta):
    contract = alpha.agree(beta)
    for _ in range(8):
        task = caller.ask(contextId=contract)
        cancel, sent = at_once(
            lambda task=task: caller.call("CancelTask", id=task["id"]).json(),
            lambda task=task: reply(beta, task),
        )

        outcome = state(caller.get(task)), "error" in cancel, sent["task_state"]
        assert outcome in [("CANCELED", False, None), ("COMPLETED", True, "completed")]


def test_a_repeated_message_id_gives_the_same_task_even_in_a_race(caller, alpha, beta, gamma):
    requests = [caller.asking({"a": 1, "b": 2}, messageId="once") for _ in range(6)]
    ids = {each.json()["result"]["task"]["id"] for each in sent_at_once(requests)}

    assert ids == {caller.ask({"b": 2, "a": 1}, messageId="once")["id"]}
    assert ok(alpha.get("/contracts"))["total"] == 1
    assert fault(caller.try_ask("other", messageId="once")) == (-32602, "IDEMPOTENCY_MISMATCH")
    assert Caller(alpha, gamma).ask("other", messageId="once")["id"] not in ids


def test_agents_at_capacity_that_call_each_other_never_deadlock(new_agent):
    agents = [new_agent(max_contracts=3) for _ in range(3)]

    def keep_asking(asker, agent):
        caller = Caller(asker, agent)
        for _ in range(6):
            response = caller.try_ask()
            if "error" in response.json():
                assert fault(response)[1] == "MAX_CONTRACTS_REACHED"
                continue
            task = response.json()["result"]["task"]
            accepted = agent.act("accept", task["contextId"])
            if accepted.is_success:
                reply(agent, task)  # a contract with an open task is never the one to go
            else:
                assert code(accepted)[1] == "MAX_CONTRACTS_REACHED"
                caller.result("CancelTask", id=task["id"])

    at_once(*(lambda n=n: keep_asking(agents[n], agents[n - 1]) for n in range(3)))

    assert all(ok(each.get("/contracts?status=active"))["total"] <= 3 for each in agents)
