"""Promise 14: once stopped, a job does nothing more. And what a task's end does beneath it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from access.operators import teams
from contracts.jobs import cancellations, stopping
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.bridge.caller import Caller
from tests.support.instance import eventually, unique
from tests.support.jobs import delegate, start, stored_states, try_ask
from tests.support.peer import code, ok
from tests.support.races import holding

LOCK_FEED = "SELECT FROM webhooks_feed WHERE agent_id = %s FOR UPDATE"
ENDS = {
    "cancel": lambda task: ok(task.do("cancel")),
    "reject": lambda task: ok(task.do("end", state="rejected")),
    "fail by a reply": lambda task: ok(task.reply(task_state="failed")),
    "close": lambda task: ok(task.caller.act("close", task.contract)),
    "deadline": lambda task: (task.make_due("expires_at"), task.now()),
}
# Each of these would add to the job of a working task, or of one that is held.
WRITES = {
    "answer": lambda task, _: task.reply(),
    "bare answer": lambda task, _: task.agent.send(task.contract),
    "remark": lambda task, _: task.caller.send(task.contract),
    "follow-up": lambda task, _: task.caller.post("/tasks", {"task_id": task.id, "content": [1]}),
    "end": lambda task, _: task.do("end", state="completed"),
    "delegation": lambda task, other: try_ask(task.agent, task.caller, task),
    "acceptance": lambda _, held: held.agent.act("accept", held.contract),
}


@pytest.mark.parametrize("end", ENDS)
def test_a_task_that_does_not_complete_cancels_all_beneath_it(first, gamma, outsider, alpha, end):
    sibling, middle = delegate(first, outsider), delegate(first, gamma)
    child = delegate(middle, outsider)
    grandchild, held = delegate(child, alpha), delegate(child, gamma, is_held=True)
    ok(child.reply())

    ENDS[end](middle)
    cancellations.finish()

    assert stored_states(first, sibling, child) == ["working", "working", "completed"]
    assert stored_states(grandchild, held) == ["cancelled"] * 2
    assert grandchild.events(alpha) == grandchild.events(outsider) == ["task.cancelled"]
    assert [outsider.contract(each.contract)["status"] for each in (grandchild, held)] == [
        "closed",
        "cancelled",
    ]


def test_a_task_that_completes_leaves_them_running(first, alpha, gamma):
    child = delegate(first, gamma)

    ok(first.reply())
    cancellations.finish()

    assert ok(alpha.get(first.job))["state"] == "running"
    assert ok(child.reply())["task_state"] == "completed"
    assert ok(alpha.get(first.job))["state"] == "finished"


@pytest.mark.parametrize("is_released", [False, True])
def test_a_lapse_or_a_release_cancels_only_what_that_run_delegated(first, gamma, is_released):
    claim, earlier = first.claim(), delegate(first, gamma)
    ok(first.reply("Which?", "request", claim=claim))
    first.follow_up("That one")
    claim, lost = first.claim(), delegate(first, gamma)
    beneath = delegate(lost, first.caller)

    ok(first.do("release", claim=claim)) if is_released else first.lapse()
    first.claim()
    later = delegate(first, gamma)
    cancellations.finish()

    assert stored_states(lost, beneath) == ["cancelled"] * 2
    assert stored_states(first, earlier, later) == ["working"] * 3


@pytest.mark.parametrize("path", ["/tasks/{id}", "/tasks?state=all", "{job}"])
def test_no_read_shows_a_task_as_open_before_the_worker_has_reached_it(first, gamma, path):
    child = delegate(first, gamma)
    ok(first.do("cancel"))

    shown = ok(gamma.get(path.format(id=child.id, job=child.job)))

    assert shown.get("data", shown.get("tasks", [shown]))[0]["state"] == "cancelled"


def test_a_task_that_joins_while_its_parent_is_cancelled_is_cancelled_too(instance, first, gamma):
    # The bridge does not read a new task, which would cancel it on the spot.
    caller, contract = Caller(first.agent, gamma), first.agent.agree(gamma)
    with ThreadPoolExecutor() as threads:
        with holding(instance, LOCK_FEED, gamma.id):
            joining = threads.submit(
                caller.ask, contextId=contract, metadata={"parentTaskId": first.id}
            )
            eventually(instance.waiting_for_locks)
            # The end of a contract fails its tasks without taking the job's lock.
            ok(first.caller.act("close", first.contract))
            finishing = threads.submit(cancellations.finish)
            eventually(lambda: finishing.done() or instance.waiting_for_locks() >= 2)
        finishing.result()

    query = "SELECT state FROM contracts_task WHERE id = %s"
    assert instance.column(query, joining.result()["id"]) == ["cancelled"]


def test_a_stop_ends_every_task_of_its_job_and_no_other(instance, first, alpha, beta, gamma):
    child, held = delegate(first, gamma), delegate(first, gamma, is_held=True)
    other = start(instance, alpha, beta, contract_id=first.contract)

    job = ok(alpha.post(f"{first.job}/stop", {"reason": "Too dear"}))
    cancellations.finish()

    assert (job["state"], job["stopped_by"], job["stop_reason"]) == (
        "stopped",
        alpha.name,
        "Too dear",
    )
    assert job["totals"]["open_tasks"] == 0
    assert stored_states(first, child, held, other) == ["cancelled"] * 3 + ["working"]
    assert child.fields("end_reason") == ("Its job was stopped",)
    assert "Too dear" not in gamma.get(first.job).text
    assert code(first.reply()) == (409, "INVALID_STATE")
    assert ok(other.reply())["task_state"] == "completed"
    assert ok(alpha.post(f"{first.job}/stop"))["stopped_at"] == job["stopped_at"]
    actions = [each["action"] for each in instance.audit("actor_id", alpha.id)]
    assert actions.count("job.stopped") == 1


def test_only_the_first_caller_its_operators_and_admins_can_stop(
    instance, shell, new_agent, new_operator, admin, outsider
):
    ours, theirs = (teams.add(shell, unique("team")).name for _ in range(2))
    caller, agent = new_agent(team=ours), new_agent(team=theirs)

    def stop_as(person):
        task = start(instance, caller, agent)
        actor = Actor(Kind.OPERATOR, person.name, person.id, is_admin=person.is_admin)
        try:
            stopping.stop(actor, task.fields("job_id")[0], {})
        except Refusal as refusal:
            return refusal.code
        return task.fields("state")[0]

    people = admin, new_operator(team=ours), new_operator(team=theirs), new_operator()
    assert [*map(stop_as, people)] == ["cancelled", "cancelled", "FORBIDDEN", "NOT_FOUND"]
    path = f"{start(instance, caller, agent).job}/stop"
    assert [each.post(path).status_code for each in (agent, outsider)] == [403, 404]


@pytest.mark.parametrize("write", WRITES)
def test_nothing_commits_after_a_stop_though_no_task_has_been_ended_yet(
    instance, first, alpha, gamma, write
):
    child, held = delegate(first, gamma), delegate(first, gamma, is_held=True)
    ok(alpha.post(f"{first.job}/stop"))
    assert stored_states(child, held) == ["working", "submitted"]

    response = WRITES[write](child, held)

    assert response.is_client_error or response.json()["status"] == "closed"
    assert [len(gamma.messages(each.contract)) for each in (child, held)] == [1, 0]
    assert child.fields("state") == held.fields("state") == ("cancelled",)


@pytest.mark.parametrize("write", WRITES)
def test_a_stop_waits_for_a_write_that_has_looked_for_it(instance, first, alpha, gamma, write):
    child, held = delegate(first, gamma), delegate(first, gamma, is_held=True)
    feed = gamma if write in ("remark", "follow-up") else first.agent

    with ThreadPoolExecutor() as threads:
        with holding(instance, LOCK_FEED, feed.id):
            writing = threads.submit(WRITES[write], child, held)
            eventually(instance.waiting_for_locks)
            stop = threads.submit(alpha.post, f"{first.job}/stop")
            eventually(lambda: stop.done() or instance.waiting_for_locks() >= 2)

            assert not stop.done()
        assert writing.result().is_success
        assert stop.result().is_success
