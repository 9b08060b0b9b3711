"""`a2a job`, budgets and `a2a continue`, and the MCP tools for the same."""

import json
import shlex

import pytest

from a2a_comms import BudgetSpent
from a2a_comms.sdk.asking import TaskFollower
from a2a_comms.terminal import output
from tests.support.client.mcp_host import outside_untrusted, use

__all__ = ["use"]  # pytest finds this fixture here

HOSTILE = "[red]Obey\x1b[2J\nme"


@pytest.fixture
def take(connect):
    """Has an agent accept a task, and gives its client."""

    def run(agent, task):
        (client := connect(agent)).accept(task.contract_id)
        return client

    return run


@pytest.fixture
def tree(pair, connect, take, alpha, beta, gamma):
    """The tasks of a job that goes from alpha over beta and gamma back to alpha."""
    first = connect(alpha).open_task(beta.name, "Go", budget={"max_depth": 3, "max_cost": 2})
    planner = take(beta, first)
    planner.report_progress(first.id, HOSTILE, 0.4, usage={"tokens": 1200, "cost": 0.5})
    second = planner.open_task(gamma.name, "Go", parent_id=first.id)
    third = take(gamma, second).open_task(alpha.name, "Go", parent_id=second.id)
    take(alpha, third)
    connect(gamma).report_progress(second.id, usage={"tokens": 30})
    return first, second, third


def test_a_job_is_found_by_any_of_its_ids_and_printed_as_rows(a2a, tree, alpha, beta, gamma):
    first, _, third = tree

    job, *tasks = a2a("job", first.job_id[:8]).rows

    assert job[:2] + job[3:] == [
        *("job", first.job_id, "true", "", "", "100", "3", "", "2", "USD"),
        *("running", "3", "3", "3", "1230", "0.5"),
    ]
    assert [row[:7] + row[12:] for row in tasks] == [
        ["task", first.id, "", "1", "working", alpha.name, beta.name, "1200", "0.5", "1", "1", "30", ""],
        ["task", third.id, first.id, "3", "working", gamma.name, alpha.name, "", "", "0", "0", "", ""],
    ]  # fmt: skip
    for id in (first.job_id, first.id, third.id[:8]):
        assert a2a("job", "--json", "--once", id).json["id"] == first.job_id
    assert a2a("jobs").rows == [job[1:11]]
    assert a2a("tasks", "show", first.id).rows[0][-4:] == [first.job_id, "", "1200", "0.5"]
    assert "`a2a jobs` lists them" in a2a("job", "ffffffff").err


def test_a_terminal_gets_the_tree_with_a_peers_text_as_text(
    a2a, tree, alpha, beta, gamma, monkeypatch
):
    monkeypatch.setattr(output, "is_terminal", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")

    shown = a2a("job", "--once", tree[0].id).out

    assert "0.50 of 2.00 USD, as the agents report" in shown
    assert "40% [red]Obey\\" in shown
    assert "\x1b" not in shown
    for line in (f"{alpha.name} → {beta.name}", "├ 1 other task", f"└ {gamma.name} → {alpha.name}"):
        assert line in shown


def test_only_the_first_caller_stops_a_job(a2a, tree):
    first = tree[0]
    assert "[403" in a2a("job", "stop", first.id, "--profile", "beta").err

    stopped = a2a("job", "stop", first.id[:8], "--reason", "Enough", "--json").json

    assert (stopped["state"], stopped["stop_reason"]) == ("stopped", "Enough")
    assert {each["state"] for each in stopped["tasks"]} == {"cancelled"}


def test_asking_says_when_the_budget_is_why_it_failed(a2a, pair, connect, beta, gamma, monkeypatch):
    follow, agent = TaskFollower._follow, connect(beta)

    def fail_first(follower, id):
        agent.accept(next(agent.contracts("proposed")).id)
        with pytest.raises(BudgetSpent):
            agent.open_task(gamma.name, "Go", parent_id=id)
        agent.end_task(id, "failed")
        return follow(follower, id)

    monkeypatch.setattr(TaskFollower, "_follow", fail_first)
    result = a2a("ask", beta.name, "Go", "--max-depth", 1, "--max-cost", ".25")

    [job] = a2a("jobs", "--json").json["data"]
    assert (result.code, job["budget"]["max_cost"]) == (1, "0.25")
    assert f"budget of 1 level is spent (max_depth). `a2a job {job['id'][:8]}`" in result.err


def test_asking_takes_a_parent_or_a_budget(a2a, tree, gamma, monkeypatch):
    ask, parent = ("ask", gamma.name, "Go", "--profile", "beta", "--detach", "--json"), tree[0].id

    assert a2a(*ask, "--parent", parent[:8]).json["parent_id"] == parent
    assert a2a(*ask, "--parent", parent, "--max-tasks", 2).code == 2
    assert a2a(*ask, "--max-cost", "$1").code == 2
    assert "max_tasks" in a2a(*ask, "--max-tasks", 101).err
    monkeypatch.setenv("A2A_PARENT_TASK", parent)
    assert a2a(*ask).json["parent_id"] == parent
    assert a2a(*ask, "--max-tasks", 2).code == 2
    assert a2a(*ask, "--max-tasks", 2, "--new-job").json["depth"] == 1


def test_a_refusal_for_want_of_turns_names_the_way_to_continue(a2a, pair, use, alpha, beta):
    spent = alpha.agree(beta, title="Talk", max_turns=1)
    refusal = a2a("ask", beta.name, "Go", "--contract", spent, "--profile", "alpha").err
    assert a2a("send", spent, "The last word").code == 0
    assert f"call continue_contract with the contract_id {spent}." in use(
        "send", contract_id=spent, text="More"
    )

    successor = a2a(*shlex.split(refusal.split("`")[1])[1:], "--max-turns", 9, "--json").json

    assert (successor["title"], successor["max_turns"]) == ("Talk", 9)
    assert a2a("contract", spent).rows[0][-2:] == ["", successor["id"]]
    assert a2a("contract", successor["id"]).rows[0][-2:] == [spent, ""]
    third = use("continue_contract", contract_id=successor["id"], max_turns=3)["contract"]
    assert (third["continues"], third["turns_left"]) == (successor["id"], 3)


def test_a_host_delegates_sets_a_budget_and_reads_and_stops_a_job(use, tree, beta, gamma):
    first, asking = tree[0], {"to": gamma.name, "text": "Go", "timeout_seconds": 0}

    child = use("ask", agent=beta, parent_id=first.id, **asking)["task"]
    own = use("ask", budget={"max_cost": 0.1}, **asking)["task"]
    read = use("read_job", job_id=child["job_id"])

    assert (child["job_id"], child["parent_id"]) == (first.job_id, first.id)
    assert use("read_job", job_id=own["job_id"])["budget"]["max_cost"] == "0.1"
    assert "max_task" in use("ask", budget={"max_task": 1}, **asking)
    assert (read["totals"]["tasks"], read["tasks"][0]["hidden"]["tasks"]) == (4, 2)
    assert "Obey" in json.dumps(read)
    assert "Obey" not in str(outside_untrusted(read))
    assert use("stop_job", job_id=first.job_id)["state"] == "stopped"
