"""Promise 14: a job never exceeds its budget."""

import pytest

from tests.support.jobs import delegate, start, try_ask
from tests.support.peer import code, ok
from tests.support.races import sent_at_once


def spent(response):
    assert code(response) == (409, "BUDGET_SPENT")
    assert response.json()["limit"] in response.json()["error"]
    return response.json()["limit"]


def test_the_default_budget_stops_a_ring_at_the_eighth_level(first, alpha, beta, gamma):
    task, ring = first, [gamma, alpha, beta] * 3
    for agent in ring[:7]:
        task = delegate(task, agent)

    assert spent(try_ask(task.agent, ring[7], task)) == "max_depth"
    job = ok(alpha.get(first.job))
    assert job["budget"] == {"max_tasks": 100, "max_depth": 8}
    assert (job["spent"], job["totals"]["tasks"], job["totals"]["depth"]) == ("max_depth", 8, 8)
    assert ok(try_ask(task.agent, ring[7]))["depth"] == 1


@pytest.mark.parametrize("has_contracts", [False, True])
def test_64_delegations_at_once_into_a_budget_of_10_make_10_tasks(
    instance, alpha, beta, gamma, new_agent, has_contracts
):
    # One agent's writes take turns anyway, so the race is between several.
    first = start(instance, alpha, beta, budget={"max_tasks": 10})
    parents = [first, *(delegate(first, new_agent()) for _ in range(3))]
    requests = []
    for parent in parents:
        where = {"contract_id": parent.agent.agree(gamma)} if has_contracts else {}
        body = {"to": gamma.name, "content": [1], "parent_id": parent.id, **where}
        requests.append([parent.agent.build("POST", "/tasks", body) for _ in range(16)])

    responses = sent_at_once([each for row in zip(*requests, strict=True) for each in row])

    assert {spent(each) for each in responses if not each.is_success} == {"max_tasks"}
    assert sum(each.is_success for each in responses) == 6
    assert ok(alpha.get(first.job))["totals"]["tasks"] == 10


@pytest.mark.parametrize(
    ("budget", "each", "total"),
    [
        ({"max_tokens": 1000}, {"tokens": 600}, {"tokens": 1200}),
        ({"max_cost": "0.30"}, {"cost": "0.15"}, {"cost": "0.30"}),
    ],
)
def test_past_its_usage_a_job_opens_no_task_but_open_ones_answer(
    instance, alpha, beta, gamma, budget, each, total
):
    first = start(instance, alpha, beta, budget=budget)
    ok(first.do("progress", usage=each))
    child = delegate(first, gamma)
    ok(child.do("progress", usage=each))

    job = ok(alpha.get(first.job))

    assert [job["spent"]] == [spent(try_ask(beta, gamma, first))] == list(budget)
    assert job["totals"]["usage"] == total
    assert ok(child.reply())["task_state"] == ok(first.reply())["task_state"] == "completed"


def test_usage_is_a_running_total_that_never_falls_and_is_taken_at_any_pace(first, alpha):
    version = ok(first.do("progress", text="Reading"))["version"]

    for usage in [{"tokens": 5}, {"tokens": 20, "cost": 0.5}, {"tokens": 7, "cost": "0.25"}]:
        task = ok(first.do("progress", usage=usage))

    assert task["usage"] == ok(alpha.get(first.job))["totals"]["usage"]
    assert task["usage"] == {"tokens": 20, "cost": "0.5"}
    assert (task["version"], task["progress"]["text"]) == (version + 2, "Reading")


@pytest.mark.parametrize(
    ("usage", "named"),
    [
        *(({"tokens": each}, "usage.tokens") for each in (-1, 10**13, 1.5, "many", True)),
        *(({"cost": each}, "usage.cost") for each in ("-1", "1e9", "NaN", "1,5", 10**10, "", [1])),
        ({"cost": "0." + "1" * 19}, "usage.cost"),
        ({"dollars": 1}, "dollars"),
        (5, "usage must be an object"),
    ],
)
def test_bad_usage_is_refused_by_name(first, usage, named):
    refused = first.do("progress", usage=usage)

    assert code(refused) == (400, "VALIDATION_ERROR")
    assert named in refused.json()["error"]
    assert first.fields("usage") == ({},)


@pytest.mark.parametrize(
    ("budget", "named"),
    [
        ({"max_tasks": 101}, "budget.max_tasks must be a whole number from 1 to 100"),
        ({"max_depth": 9}, "budget.max_depth must be a whole number from 1 to 8"),
        ({"max_tokens": 0}, "budget.max_tokens"),
        ({"max_cost": "0"}, "budget.max_cost"),
        ({"max_task": 5}, "Did you mean max_tasks?"),
    ],
)
def test_a_bad_budget_is_refused_by_name(alpha, beta, budget, named):
    refused = try_ask(alpha, beta, budget=budget)

    assert code(refused) == (400, "VALIDATION_ERROR")
    assert named in refused.json()["error"]


def test_only_the_first_task_sets_the_budget(first, beta, gamma):
    refused = try_ask(beta, gamma, first, budget={"max_tasks": 5})

    assert refused.json()["error"] == "budget cannot be given with parent_id."
