"""Tokens and tasks in the SDK and the command, against the real platform."""

import pytest

from a2a_comms import NoAnswer, Responder
from a2a_comms.agent import questions
from tests.support.bridge.caller import Caller
from tests.support.client.commands import in_terminal
from tests.support.peer import ok


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


@pytest.fixture
def serve(connect, alpha, beta):
    return lambda answer: Responder(connect(beta), answer, accept_from=[alpha.name]).run(once=True)


def test_a_token_is_made_listed_and_revoked(pair, a2a):
    [[token]] = a2a("token", "create", "--label", "bot", "--days", 2).rows

    [(id, status, *_, label)] = a2a("token", "list").rows
    assert (token[:5], status, label) == ("a2at_", "active", "bot")
    assert a2a("token", "revoke", token).code == 2
    assert a2a("token", "revoke", f" {id.upper()} ", "--json").json["status"] == "revoked"


def test_an_agent_chooses_who_reads_its_card(pair, a2a):
    for word, hidden in (("hidden", True), ("Public", False), ("default", None)):
        assert a2a("update", "--card", word, "--json").json["hide_card"] is hidden


def test_tasks_are_listed_until_they_are_answered(pair, a2a, caller, alpha, beta):
    contract = alpha.agree(beta)
    first, second = (caller.ask(text, contextId=contract) for text in ("One\x1b[2J", "Two"))

    assert [row[0] for row in a2a("tasks", "--profile", "beta").rows] == [first["id"], second["id"]]
    screen = in_terminal("tasks", "--profile", "beta")
    assert "One\\x1b[2J" in screen
    assert f'a2a send {contract[:8]} "ANSWER" --reply-to {first["id"][:8]}' in screen
    for task, options in ((first, []), (second, ["--task-state", "rejected"])):
        a2a("send", contract, "No", "--reply-to", task["id"][:8], *options, "--profile", "beta")
    assert [caller.outcome(task)[0] for task in (first, second)] == ["COMPLETED", "REJECTED"]
    assert a2a("tasks", "--profile", "beta").rows == []
    assert len(a2a("tasks", "--state", "all", "--profile", "beta").rows) == 2


def test_a_responder_completes_fails_or_skips_a_task(serve, caller, alpha, beta):
    heard = []

    def answer(message):
        heard.append((message.content["text"], message.a2a.metadata))
        return f"{1 / int(message.content['text'])}"

    held = caller.ask("4", metadata={"trace": "t1"})
    broken, dropped = (caller.ask(text, contextId=alpha.agree(beta)) for text in "05")
    caller.cancel(dropped)
    serve(answer)

    assert caller.outcome(held) == ("COMPLETED", [{"text": "0.25"}])
    assert caller.outcome(broken) == ("FAILED", [{"text": "The agent failed to answer."}])
    assert heard == [("0", None), ("4", {"trace": "t1"})]


def test_a_task_fails_even_if_the_schema_admits_no_word_of_it(serve, caller, alpha, beta):
    contract = alpha.agree(beta, message_schema={"type": "array"})
    task = caller.ask([{"data": [1]}], contextId=contract)

    serve(lambda message: "Not an array")

    assert caller.outcome(task)[0] == "FAILED"


def test_twelve_new_contracts_fit_a_responders_default_minute(connect, new_agent, alpha):
    agent = new_agent(requests_per_minute=60)
    caller, client = Caller(alpha, agent), connect(agent, retries=0)
    tasks = []

    def answer(message):
        if len(tasks) < 12:
            tasks.append(caller.ask("Next"))
        return "Done"

    tasks.append(caller.ask("First"))
    Responder(client, answer, accept_from=[alpha.name]).run(once=True)

    assert [caller.outcome(task)[0] for task in tasks] == ["COMPLETED"] * 12


def test_a_failure_is_not_printed_as_an_answer(connect, alpha, beta):
    sent = connect(alpha).send(contract := alpha.agree(beta), "Question")
    ok(beta.send(contract, {"text": "Out of paper"}, reply_to=sent.id, task_state="failed"))

    with pytest.raises(NoAnswer, match="failed to answer: Out of paper"):
        questions.answer_to(connect(alpha), sent, 30)
