"""Lineage, `delegate` and usage in a responder."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from decimal import Decimal
from queue import SimpleQueue

import httpx
import pytest

from a2a_comms import (
    AsyncClient,
    BudgetSpent,
    InvalidInput,
    NoAnswer,
    Question,
    Responder,
    Unreachable,
    current_task,
)
from access.credentials import keys
from contracts.jobs import cancellations
from tests.support.client.loop_cases import in_thread, lapse
from tests.support.instance import eventually
from tests.support.manual.pages import guide_blocks

__all__ = ["in_thread"]  # pytest finds this fixture here

DEFAULT_LIMITS = {
    "requests_per_minute": 60,
    "proposals_per_hour": 10,
    "messages_per_hour": 100,
    "max_contracts": 10,
}


@pytest.fixture
def responding(in_thread, connect):
    """Starts a responder that runs until the test ends."""
    with ExitStack() as running:

        def start(agent, answer, **options):
            responder = Responder(connect(agent, **options), answer, accept_from=lambda _: True)
            running.enter_context(in_thread(responder.run))

        yield start


@pytest.fixture
def caller(connect, alpha):
    return connect(alpha)


@pytest.fixture
def answer_once(caller, connect, beta):
    """Asks beta, lets the function answer, and gives the task."""

    def run(answer, **options):
        id = caller.open_task(beta.name, "Go", **options).id
        Responder(connect(beta), answer, accept_from=lambda _: True).run(once=True)
        return caller.task(id)

    return run


def delegated_by(client, count=1):
    """Wait until the agent has so many open tasks, as their caller."""
    return eventually(lambda: len(found := list(client.tasks(role="caller"))) == count and found)


def test_a_ring_of_responders_stops_at_the_eighth_level_and_leaves_other_work_alone(
    responding, caller, connect, new_agent
):
    ring = [new_agent("ring", **DEFAULT_LIMITS) for _ in range(3)]
    clients = list(map(connect, ring))
    others = [caller.propose("Other work", to=[each.name]).id for each in ring]

    def passing_on(client, to):
        def answer(message):
            return "pong" if message.text == "ping" else client.ask(to, message.content).answer.text

        return answer

    for agent, client, after in zip(ring, clients, [*ring[1:], ring[0]], strict=True):
        responding(agent, passing_on(client, after.name))
    task = caller.ask(ring[0].name, "Pass it on")

    job = caller.job(task.job_id)
    assert (task.state, job.spent, job.state) == ("failed", "max_depth", "finished")
    assert (job.totals.tasks, job.totals.depth) == (8, 8)
    for agent, client, contract in zip(ring, clients, others, strict=True):
        assert caller.ask(agent.name, "ping", contract_id=contract).answer.text == "pong"
        assert client.me().limits.proposals_per_hour.remaining == 10


def test_a_ring_through_the_same_contracts_and_full_agents_does_not_hang(
    responding, caller, connect, new_agent
):
    one, two = (new_agent(max_contracts=3) for _ in range(2))

    def counting_down(agent, to, contract):
        def answer(message):
            if not (left := int(message.text)):
                return "done"
            where = {"contract_id": contract} if left > 2 else {}
            return connect(agent).ask(to.name, str(left - 1), **where).answer.text

        responding(agent, answer)

    there, back = one.agree(two), two.agree(one)
    counting_down(one, two, there), counting_down(two, one, back)

    assert caller.ask(one.name, "6", timeout=60).answer.text == "done"


def test_each_client_of_the_handlers_agent_names_its_task_and_no_other_does(
    answer_once, connect, instance, shell, alpha, beta, gamma
):
    key, opened = keys.issue(shell, beta.name), {}
    earlier = connect(beta).open_task(gamma.name, "Before", contract_id=beta.agree(gamma))

    async def with_another_key():
        async with AsyncClient(instance.url, key.key_id, key.signing_secret) as client:
            return await client.open_task(gamma.name, "Go")

    def answer(message):
        own = connect(beta)
        opened["own"] = own.open_task(gamma.name, "Go")
        opened["another key"] = asyncio.run(with_another_key())
        opened["another agent"] = connect(alpha).open_task(gamma.name, "Go")
        opened["detached"] = own.open_task(gamma.name, "Go", detached=True, budget={"max_depth": 2})
        opened["follow-up"] = own.follow_up(earlier.id, "More")
        with pytest.raises(InvalidInput, match="shares that job's budget"):
            own.open_task(gamma.name, "Go", budget={"max_depth": 2})

    task = answer_once(answer)

    assert task.state == "completed"
    assert {name: each.parent_id for name, each in opened.items() if each.depth > 1} == {
        "own": task.id,
        "another key": task.id,
    }


def test_the_variable_names_the_parent_for_its_agent_but_not_in_a_plain_messages_handler(
    caller, connect, active, alpha, beta, gamma, monkeypatch
):
    parent, own, opened = caller.open_task(beta.name, "Go", contract_id=active), connect(beta), []
    monkeypatch.setenv("A2A_PARENT_TASK", parent.id.upper())
    own.claim_task(parent.id)
    caller.send(active, "A plain message")

    opened += [each.open_task(gamma.name, "Go") for each in (own, caller)]
    Responder(
        own, lambda _: opened.append(own.open_task(gamma.name, "Go")), accept_from=[alpha.name]
    ).run(once=True)

    assert [each.parent_id for each in opened] == [parent.id, None, None]
    monkeypatch.setenv("A2A_PARENT_TASK", parent.id[:8])
    with pytest.raises(InvalidInput, match="A2A_PARENT_TASK"):
        own.open_task(gamma.name, "Go")


def test_delegating_gives_completed_tasks_and_an_error_for_each_other_end(
    responding, answer_once, connect, gamma
):
    long, results = "x" * 60_000, []
    answers = {"long": long, "none": None, "ask": Question("Where?")}
    responding(gamma, lambda message: answers[message.text])

    def answer(message):
        requests = [(gamma.name, text) for text in ("long", "none", "ask", "raise", "one more")]
        results.extend(current_task().delegate_all(requests, return_exceptions=True))

    answer_once(answer, budget={"max_tasks": 5})

    answered, silent, asked, failed, refused = results
    assert (answered.answer.text, silent.state, silent.answer) == (long, "completed", None)
    assert [type(each) for each in results[2:]] == [NoAnswer, NoAnswer, BudgetSpent]
    assert (asked.task.question.text, failed.task.state) == ("Where?", "failed")
    assert connect(gamma).task(asked.task.id).state == "cancelled"
    assert refused.limit == "max_tasks"


def test_the_first_error_cancels_the_other_delegations(
    responding, answer_once, connect, beta, gamma, outsider
):
    responding(gamma, lambda message: 1 / 0)

    def answer(message):
        with pytest.raises(NoAnswer, match=f"{gamma.name} failed"):
            current_task().delegate_all([(outsider.name, "Never accepted"), (gamma.name, "Go")])

    assert answer_once(answer).state == "completed"
    assert [each.state for each in connect(beta).tasks("all", role="caller")] == [
        "cancelled",
        "failed",
    ]


def test_fifty_delegations_wait_at_once_with_no_waiting_request_of_their_own(
    responding, caller, connect, new_agent, gamma
):
    planner, waits = new_agent(**DEFAULT_LIMITS), set()

    class Noting(httpx.HTTPTransport):
        def handle_request(self, request):
            if "wait" in request.url.params:
                waits.add(request.url.path)
            return super().handle_request(request)

    def answer(message):
        done = current_task().delegate_all((gamma.name, str(n)) for n in range(50))
        return [each.answer.text for each in done]

    responding(planner, answer, transport=Noting())
    task = caller.open_task(planner.name, "Go")
    eventually(lambda: caller.job(task.job_id).totals.open_tasks == 51)
    responding(gamma, lambda message: message.text)

    assert caller.wait_for_task(task.id).answer.content == [str(n) for n in range(50)]
    assert waits == {"/api/v1/events"}


def test_a_handler_keeps_no_place_while_any_of_its_threads_waits(
    responding, caller, connect, beta, gamma, outsider
):
    own, is_back = connect(beta), threading.Event()

    def answer(message):
        if message.text == "ping":
            return "pong"
        with ThreadPoolExecutor() as pool:
            pool.submit(copy_context().run, own.ask, outsider.name, "Never accepted")
            delegated_by(own)
            current_task().delegate(gamma.name, "Go")
            is_back.set()
        return None

    responding(beta, answer), responding(gamma, lambda _: "Done")
    caller.open_task(beta.name, "Go")

    assert is_back.wait(90)
    assert caller.ask(beta.name, "ping", timeout=30).answer.text == "pong"


def test_a_stop_ends_the_wait_and_cancels_the_handlers_beneath(
    responding, caller, connect, beta, gamma
):
    ends, has_begun = SimpleQueue(), threading.Event()

    def plan(message):
        with pytest.raises(NoAnswer):
            current_task().delegate(gamma.name, "Go")
        ends.put(current_task().is_cancelled)

    def work(message):
        has_begun.set()
        ends.put(eventually(lambda: current_task().is_cancelled))

    responding(beta, plan), responding(gamma, work)
    task = caller.open_task(beta.name, "Go")
    assert has_begun.wait(90)
    caller.stop_job(task.job_id)
    cancellations.finish()

    assert [ends.get(timeout=30), ends.get(timeout=30)] == [True, True]


def test_what_a_lapse_has_cancelled_is_delegated_again(
    responding, caller, connect, instance, beta, gamma
):
    responding(beta, lambda _: current_task().delegate(gamma.name, "Go").answer.text)
    task = caller.open_task(beta.name, "Go")
    [first] = delegated_by(own := connect(beta))

    lapse(instance, task.id)
    caller.task(task.id)  # which applies the lapse
    assert own.task(first.id).state == "cancelled"
    responding(gamma, lambda _: "Done")

    assert caller.wait_for_task(task.id).answer.text == "Done"


def test_reports_add_up_over_a_tasks_runs_and_arrive_before_its_failure(
    answer_once, caller, connect, beta
):
    def answer(message):
        for _ in range(3):
            current_task().report(tokens=100, cost=0.1)
        current_task().report(cost=1e-07)
        return Question("More?") if message.text == "Go" else 1 / 0

    asked = answer_once(answer)
    caller.follow_up(asked.id, "Yes")
    Responder(connect(beta), answer, accept_from=lambda _: True).run(once=True)

    ended = caller.task(asked.id)
    assert (asked.usage.tokens, asked.usage.cost) == (300, Decimal("0.3000001"))
    assert (ended.state, ended.usage.tokens, ended.usage.cost) == (
        "failed",
        600,
        Decimal("0.6000002"),
    )


def test_a_report_counts_before_the_next_delegation_and_a_bad_one_is_named(answer_once, gamma):
    def answer(message):
        task = current_task()
        for bad in ({"tokens": -1}, {"tokens": 1.5}, {"cost": float("nan")}, {"cost": "$1"}):
            with pytest.raises(InvalidInput, match=next(iter(bad))):
                task.report(**bad)
        task.report(cost=0.2), task.report(cost=0.4)
        with pytest.raises(BudgetSpent, match="max_cost"):
            task.delegate(gamma.name, "Go")

    assert answer_once(answer, budget={"max_cost": 0.5}).state == "completed"


def test_usage_that_an_outage_held_up_outlasts_a_restart_with_its_answer(caller, connect, beta):
    class Down(httpx.HTTPTransport):
        def handle_request(self, request):
            if request.url.path.endswith("/progress"):
                raise httpx.ConnectError("refused")
            return super().handle_request(request)

    def answer(message):
        current_task().report(tokens=7.0)
        return "Done"

    id = caller.open_task(beta.name, "Go").id
    with pytest.raises(Unreachable):
        Responder(connect(beta, transport=Down()), answer, accept_from=bool).run(once=True)
    Responder(connect(beta), lambda _: "Ran again", accept_from=bool).run(once=True)

    task = caller.task(id)
    assert (task.answer.text, task.usage.tokens) == ("Done", 7)


def test_the_guides_planner_answers_as_the_guide_shows(
    responding, in_thread, pair, a2a, alpha, beta, gamma, outsider, monkeypatch
):
    names = {"alpha": alpha, "planner": beta, "style": gamma, "security": outsider}
    program = guide_blocks("jobs.md", "python")[0]
    for word, agent in names.items():
        program = program.replace(f'"{word}"', repr(agent.name))
    responding(gamma, lambda _: "No findings."), responding(outsider, lambda _: "One finding.")
    monkeypatch.setenv("A2A_PROFILE", "beta")

    with in_thread(lambda: exec(program, {})):
        result = a2a("ask", beta.name, "Review the patch", "--profile", "alpha")

    shown = guide_blocks("jobs.md", "console")[0].split("\n", 1)[1]
    assert result.out.replace(gamma.name, "style").replace(outsider.name, "security") == shown
