"""`a2a ask` and `a2a tasks` in a pipe."""

import json
import shlex
from unittest.mock import patch

import pytest

from a2a_comms import NoAnswer
from a2a_comms.agent import questions
from a2a_comms.sdk.asking import TaskFollower
from tests.support.client.approvals import decide
from tests.support.guard import fake_secrets

__all__ = ["decide"]  # pytest finds these fixtures here


@pytest.fixture
def agent(connect, beta):
    return connect(beta)


@pytest.fixture
def ask(a2a, pair, agent):
    """Runs `a2a ask`. When it starts to wait, beta accepts and calls `work` with the task."""

    def run(work, *arguments):
        follow = TaskFollower._follow

        def work_first(follower, id):
            for contract in agent.contracts("proposed"):
                agent.accept(contract.id)
            work(agent.task(id))
            return follow(follower, id)

        with patch.object(TaskFollower, "_follow", work_first):
            return a2a("ask", *arguments)

    return run


@pytest.fixture
def says(agent):
    return lambda content, **options: (
        lambda task: agent.send(task.contract_id, content, reply_to=task.request.id, **options)
    )


@pytest.fixture
def opened(a2a, pair, beta, active):
    [[id]] = a2a("ask", beta.name, "Build", "--contract", active[:8], "--detach").rows
    return id


def test_the_answer_is_all_of_the_output_and_its_contract_ends(ask, says, a2a, beta):
    assert ask(says("Yes"), beta.name, "Ready?") == (0, "Yes\n", "")
    assert ask(says([1]), beta.name, "Ready?", "--json").json["content"] == [1]

    contracts = a2a("contracts", "--json").json["data"]
    assert {(each["title"], each["close_reason"]) for each in contracts} == {
        ("A question", "Answered")
    }


def test_a_contract_that_was_named_stays_open(ask, says, agent, beta, active):
    assert ask(says("Yes"), beta.name, "Ready?", "--contract", active).code == 0
    assert agent.contract(active).status == "active"


def test_an_agent_that_knows_nothing_of_tasks_answers_with_a_plain_message(ask, agent, beta):
    assert ask(lambda task: agent.send(task.contract_id, "Yes"), beta.name, "Ready?").out == "Yes\n"


def test_a_question_exits_with_5_and_the_printed_command_goes_on(ask, says, agent, beta):
    asked = ask(
        says("Which branch?", message_type="request"), beta.name, "Build", "--profile", "alpha"
    )
    [task] = agent.tasks("input_required")
    *command, _ = shlex.split(asked.err.splitlines()[-1])

    assert (asked.code, asked.out, task.id in asked.err) == (5, "Which branch?\n", True)
    assert command == ["a2a", "ask", "--profile", "alpha", "--task", task.id[:8]]
    again = ask(says("Sure?", message_type="request"), *command[2:], "main", "--json")
    assert (again.code, json.loads(again.out)["task_id"]) == (5, task.id)
    assert ask(says("Built"), *command[2:], "Yes") == (0, "Built\n", "")


@pytest.mark.parametrize("options", [[], ["--json"], ["--raw"]])
def test_a_task_completed_with_no_answer_prints_nothing(ask, agent, beta, options):
    result = ask(lambda task: agent.end_task(task.id, "completed"), beta.name, "Go", *options)

    assert result == (0, "", "")


def test_any_other_end_exits_with_1_and_its_reason(ask, says, agent, connect, alpha, beta):
    ends = {
        "failed: No\\x1b[2J": lambda task: agent.end_task(task.id, "failed", "No\x1b[2J"),
        "was rejected: Not mine": says("Not mine", task_state="rejected"),
        "was cancelled: Too late": lambda task: connect(alpha).cancel_task(task.id, "Too late"),
    }
    for told, end in ends.items():
        assert ask(end, beta.name, "Go") == (1, "", f"Error: The task {told}.\n")

    error = json.loads(ask(says("No", task_state="failed"), beta.name, "Go", "--json").err)
    assert (error["code"], error["task"]["state"]) == ("NO_ANSWER", "failed")


def test_eleven_asks_in_an_hour_are_all_answered(ask, says, login, new_agent, beta):
    login(new_agent(proposals_per_hour=10, requests_per_minute=60))

    assert [ask(says("Yes"), beta.name, "Ready?").out for _ in range(11)] == ["Yes\n"] * 11


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["beta"], "Give AGENT and TEXT"),
        (["beta", "two", "words"], "in quotes"),
        (["--task", "91c0", "beta", "Hi"], "give only TEXT"),
        (["beta", " "], "is empty"),
        (["--task", "91c0", "Hi", "--title", "T"], "--task cannot go with --title"),
        (["beta", "Hi", "--detach", "--timeout", "5"], "--detach cannot go with --timeout"),
        (["beta", "Hi", "--idempotency-key", "k"], "goes with --detach"),
        (["--task", "main", "Hi"], "not a task id"),
        (["--task", "91c0", "Hi"], "No task id starts with 91c0"),
        (["beta", fake_secrets.token()], "--allow-secret"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_ask_names_its_cause_and_opens_nothing(a2a, login, alpha, arguments, cause):
    login(alpha)
    result = a2a("ask", *arguments)

    assert (result.code > 0, cause in result.err) == (True, True), result.err
    assert a2a("contracts").rows == []


def test_a_detached_task_is_listed_shown_and_waited_for(a2a, opened, says, agent, beta):
    a2a("tasks", "progress", opened[:6], "Half\tway", "--fraction", 0.5, "--profile", "beta")

    [row] = a2a("tasks", "--role", "caller").rows
    assert (row[0], row[2]) == (opened, "working")
    assert row[7:13] == [beta.name, "", "0.5", "Half\\tway", "", ""]
    assert a2a("tasks", "show", f" {opened[:6].upper()}").rows == [row]
    assert a2a("tasks").rows == []
    late = a2a("tasks", "wait", opened, "--timeout", 0.001)
    assert (late.code, "is still open" in late.err) == (1, True)
    says("Built")(agent.task(opened))
    assert a2a("tasks", "wait", opened[:6], "--raw") == (0, "Built", "")


def test_only_the_caller_cancels_and_only_the_agent_ends(a2a, opened):
    assert "FORBIDDEN" in a2a("tasks", "end", opened, "failed").err
    assert "FORBIDDEN" in a2a("tasks", "cancel", opened, "--profile", "beta").err
    assert a2a("tasks", "cancel", opened[:8], "--reason", "Late").rows[0][2] == "cancelled"
    assert "INVALID_STATE" in a2a("tasks", "end", opened, "failed", "--profile", "beta").err


def test_an_end_that_names_its_request_leaves_a_later_one_open(a2a, opened, agent):
    seen = agent.task(opened).request.id
    a2a("ask", "--task", opened, "And test", "--detach")
    end = ["tasks", "end", opened, "Failed", "--profile", "beta"]

    assert a2a(*end, "--reply-to", seen[:8]).rows[0][2] == "working"
    assert a2a(*end).rows[0][2] == "failed"
    assert f"Task {opened[:8]} has ended as failed." in a2a("listen", "--once").out


def test_progress_says_what_a_schema_kept_from_the_caller(a2a, pair, alpha, beta):
    contract = alpha.agree(beta, message_schema={"type": "array"})
    [[id]] = a2a("ask", beta.name, "[1]", "--contract", contract, "--detach").rows

    assert "schema" in a2a("tasks", "progress", id, "Half", "--profile", "beta").err


def test_a_wait_after_a_send_takes_no_other_tasks_message_for_its_answer(
    connect, alpha, beta, agent, active
):
    client = connect(alpha)
    first, second = (client.open_task(beta.name, each, contract_id=active) for each in "AB")
    plain = agent.send(active, "Are you there?")
    asked = agent.send(active, "Which?", reply_to=first.request.id, message_type="request")
    dropped = agent.send(active, "When?", reply_to=second.request.id, message_type="request")
    client.open_task(beta.name, "C", contract_id=active)
    client.follow_up(first.id, "That one")
    client.cancel_task(second.id)

    assert questions.answer_to(agent, asked, 30).content == {"text": "That one"}
    with pytest.raises(NoAnswer, match="task is cancelled"):
        questions.answer_to(agent, dropped, 30)
    client.send(active, "I am")
    assert questions.answer_to(agent, plain, 30).content == {"text": "I am"}


def test_a_script_asks_its_owner_about_a_task_and_gets_the_answer_alone(a2a, opened, decide):
    def run(*arguments):
        return a2a(*arguments, "--profile", "beta")

    options = ["--option", "main, now", "--option", "next", "--task", opened[:8], "--json"]
    choice = run("request-approval", "Which branch?", *options).json
    question = run("request-approval", "Why?", "--question", "--json").json

    assert (choice["options"], choice["task_id"]) == (["main, now", "next"], opened)
    assert a2a("tasks", "show", opened, "--json").json["waiting_for"] == "owner"
    decide(choice["id"], answer="main, now")
    decide(question["id"], approved=False, comment="Ask Ada")
    assert run("approvals", choice["id"], "--wait")[:2] == (0, "main, now\n")
    assert run("approvals", choice["id"]).rows[0][-1] == "main, now"
    declined = run("approvals", question["id"], "--wait")
    assert (declined.code, declined.out, "Ask Ada" in declined.err) == (1, "", True)
