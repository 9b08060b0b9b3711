"""Which job a task joins, at each door, and who may see what of it."""

from uuid import uuid4

import pytest

from tests.support.bridge.caller import AT_ONCE, Caller, fault, message
from tests.support.jobs import delegate, start, try_ask
from tests.support.peer import code, http, ok


def test_a_delegated_task_joins_its_parents_job_one_level_deeper(first, beta, gamma, outsider):
    child = delegate(first, gamma)
    other = start(first.instance, beta, outsider)

    assert child.job == first.job != other.job
    assert first.fields("parent_id", "depth", "usage") == (None, 1, {})
    assert child.fields("parent_id", "depth") == (first.id, 2)
    assert first.id not in gamma.get(child.path).text + gamma.get(child.job).text


def test_an_agent_that_can_read_the_parent_is_told_of_it(first, alpha):
    child = delegate(first, alpha)

    assert ok(alpha.get(child.path))["parent_id"] == first.id


def test_no_task_outlives_the_first(instance, alpha, beta, gamma):
    first = start(instance, alpha, beta, expires_in_seconds=600)
    child = delegate(first, gamma, expires_in_seconds=6000)

    assert child.fields("expires_at") == first.fields("expires_at")


def test_every_unusable_parent_is_refused_alike(instance, first, alpha, beta, gamma, outsider):
    held = start(instance, alpha, gamma, is_held=True)
    child = delegate(first, gamma)
    ok(child.reply())
    usable = ok(try_ask(gamma, outsider, child))
    ok(first.do("cancel"))
    stopped, late = start(instance, alpha, gamma), start(instance, alpha, gamma)
    ok(alpha.post(f"{stopped.job}/stop"))
    late.make_due("expires_at")
    anothers = start(instance, alpha, beta)
    own_request = start(instance, gamma, beta)
    parents = [uuid4(), *(each.id for each in (held, child, stopped, late, anothers, own_request))]

    refusals = [try_ask(gamma, outsider, parent_id=str(each)) for each in parents]

    assert usable["depth"] == 3
    assert {code(each) for each in refusals} == {(400, "VALIDATION_ERROR")}
    assert {each.text for each in refusals} == {try_ask(beta, outsider, first).text}
    assert ok(outsider.get("/contracts"))["total"] == 1


def test_each_side_sees_its_own_tasks_and_only_counts_of_the_rest(
    first, alpha, beta, gamma, outsider, new_agent
):
    sibling, child = delegate(first, new_agent()), delegate(first, gamma)
    grandchild = delegate(child, new_agent())
    for tokens, task in enumerate([first, sibling, child, grandchild]):
        ok(task.do("progress", usage={"tokens": 10**tokens}, text="secret " + task.id))

    of_alpha, of_gamma = alpha.get(first.job), gamma.get(first.job)

    [own] = ok(of_alpha)["tasks"]
    assert own["hidden"] == {"tasks": 3, "open_tasks": 3, "depth": 3, "usage": {"tokens": 1110}}
    assert ok(of_alpha)["totals"]["usage"] == {"tokens": 1111}
    assert gamma.name not in of_alpha.text
    assert child.id not in of_alpha.text
    assert [each["id"] for each in ok(of_gamma)["tasks"]] == [child.id, grandchild.id]
    assert ok(of_gamma)["totals"]["usage"] == {"tokens": 1100}
    assert alpha.name not in of_gamma.text
    assert code(outsider.get(first.job)) == code(outsider.get(f"/jobs/{uuid4()}"))
    assert [ok(each.get("/jobs"))["total"] for each in (alpha, beta, outsider)] == [1, 1, 0]


def test_an_agent_learns_nothing_of_a_job_from_a_request_that_is_held(first, gamma):
    child = delegate(first, gamma, is_held=True)

    assert code(gamma.get(child.job)) == code(gamma.post(f"{child.job}/stop")) == (404, "NOT_FOUND")


def test_a_query_with_no_where_shows_only_the_agents_own_jobs(instance, first, gamma, outsider):
    child = delegate(first, gamma)
    ok(child.do("cancel"))
    ok(start(instance, outsider, first.agent).do("cancel"))

    with instance.connect("server") as database, database.transaction():
        database.execute("SELECT a2a.enter(%s)", [f"agent:{gamma.id}"])
        rows = database.execute(
            "SELECT id FROM contracts_job UNION ALL SELECT job_id FROM contracts_cancellation"
        )

        assert [f"/jobs/{row['id']}" for row in rows] == [first.job] * 2


class TestTheContractOfADelegatedTask:
    def test_takes_no_room_and_no_proposal(self, instance, alpha, new_agent):
        planner = new_agent(max_contracts=1, proposals_per_hour=1)
        worker = new_agent(max_contracts=1)
        worker.agree(alpha)
        first = start(instance, alpha, planner)

        held = [delegate(first, worker, is_held=True) for _ in range(3)]
        for each in held:
            ok(worker.act("accept", each.contract))

        assert ok(planner.get("/me"))["limits"]["proposals_per_hour"]["remaining"] == 1
        assert code(try_ask(planner, worker)) == (409, "MAX_CONTRACTS_REACHED")

    @pytest.mark.parametrize(
        "end",
        [lambda t: t.reply(), lambda t: t.do("end", state="failed"), lambda t: t.do("cancel")],
    )
    def test_ends_with_it(self, first, beta, gamma, end):
        child = delegate(first, gamma)

        ok(end(child))

        contract = beta.contract(child.contract)
        assert (contract["status"], contract["close_cause"]) == ("closed", "idle")
        assert beta.contract(first.contract)["status"] == "active"
        assert "ended with its delegated task" in child.reply().json()["error"]

    def test_takes_no_other_task_but_does_take_a_follow_up(self, first, beta, gamma):
        child = delegate(first, gamma)

        assert code(try_ask(beta, gamma, contract_id=child.contract)) == (409, "INVALID_STATE")
        assert child.follow_up("and this") != child.id

    def test_stays_if_it_was_agreed_before(self, first, beta, gamma):
        child = delegate(first, gamma, contract_id=beta.agree(gamma))

        ok(child.reply())

        assert beta.contract(child.contract)["status"] == "active"


class TestThroughTheBridge:
    def send(self, caller, agent, metadata=None, traceparent=None, **fields):
        request = Caller(caller, agent).build(
            "SendMessage", message=message(**fields), configuration=AT_ONCE, metadata=metadata
        )
        request.headers.update({"traceparent": traceparent} if traceparent else {})
        return http.send(request)

    def sent(self, caller, *arguments, **options):
        task = ok(self.send(caller, *arguments, **options))["result"]["task"]
        return ok(caller.get(f"/tasks/{task['id']}"))

    @pytest.mark.parametrize("is_in_the_message", [False, True])
    def test_metadata_names_the_parent_and_is_not_passed_on(
        self, first, beta, gamma, is_in_the_message
    ):
        named = {"parentTaskId": first.id, "mine": "kept"}
        request = Caller(beta, gamma).build(
            "SendMessage",
            message=message(
                contextId=beta.agree(gamma), metadata=named if is_in_the_message else {}
            ),
            configuration=AT_ONCE,
            metadata={} if is_in_the_message else named,
        )

        path = f"/tasks/{ok(http.send(request))['result']['task']['id']}"

        assert ok(beta.get(path))["parent_id"] == first.id
        assert "kept" in gamma.get(path).text
        assert first.id not in gamma.get(path).text

    @pytest.mark.parametrize(
        ("header", "is_heeded"),
        [
            ("00-{}-00f067aa0ba902b7-01", True),
            ("00-{}-00f067aa0ba902b7-00", True),
            ("01-{}-00f067aa0ba902b7-01-later", True),
            ("00-{}-00f067aa0ba902b7-01-later", False),
            ("ff-{}-00f067aa0ba902b7-01", False),
            ("00-{}-0000000000000000-01", False),
            ("00-{}-00F067AA0BA902B7-01", False),
            ("00-{}", False),
            ("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", False),
        ],
    )
    def test_a_traceparent_names_it_unless_malformed_or_unknown(
        self, first, beta, gamma, header, is_heeded
    ):
        task = self.sent(beta, gamma, traceparent=header.format(first.id.replace("-", "")))

        assert task["parent_id"] == (first.id if is_heeded else None)

    def test_the_trace_of_anothers_task_is_unknown(self, first, alpha, gamma):
        header = f"00-{first.id.replace('-', '')}-00f067aa0ba902b7-01"

        assert self.sent(alpha, gamma, traceparent=header)["depth"] == 1
        assert self.sent(gamma, alpha, traceparent=header)["depth"] == 1

    def test_a_budget_holds_and_the_callers_own_budget_is_only_data(self, alpha, beta, gamma):
        contract = alpha.agree(beta)
        first = self.sent(alpha, beta, {"budget": {"maxTasks": 1}}, contextId=contract)
        other = self.sent(alpha, beta, {"budget": {"euros": 500}}, contextId=contract)

        refused = self.send(beta, gamma, {"parentTaskId": first["id"]})

        assert fault(refused)[1] == "BUDGET_SPENT"
        assert "euros" in str(other["request"]["extras"])
        for budget in ({"maxTasks": 2, "maxCots": 1}, {"maxCots": 1}):
            assert "max_cots" in self.send(alpha, beta, {"budget": budget}).text
        assert "budget.max_tasks" in self.send(alpha, beta, {"budget": {"maxTasks": 101}}).text

    def test_a_context_goes_on_after_its_delegated_task_has_ended(self, first, beta, gamma):
        child = delegate(first, gamma)
        ok(child.reply())

        second = self.sent(beta, gamma, {"parentTaskId": first.id}, contextId=child.contract)

        assert (second["conversation_id"], second["depth"]) == (child.contract, 2)
        assert beta.contract(second["contract_id"])["ends_with_task_id"] == second["id"]
