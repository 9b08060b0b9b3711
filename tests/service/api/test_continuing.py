"""A conversation that outlasts one contract, over the signed API and through the bridge."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from threading import Event
from unittest.mock import patch
from uuid import UUID, uuid4

import pytest

from contracts import lifecycle
from contracts.models import Contract
from core import locks
from core.actors import Actor, Kind
from tests.support.bridge.caller import Caller, fault, message, state
from tests.support.instance import eventually
from tests.support.peer import code, ok
from tests.support.races import at_once, holding, sent_at_once
from tests.support.tasks.api import INTEGERS

TERMS = ("title", "description", "max_turns", "message_schema", "schema_dialect", "max_file_bytes")
EXPIRE = "UPDATE contracts_contract SET expires_at = clock_timestamp() WHERE id = %s"
LOCK = "SELECT 1 FROM contracts_contract WHERE id = %s FOR NO KEY UPDATE"


def try_continue(party, contract, **terms):
    return party.post("/contracts", {"continues": contract, **terms})


def length(contract):
    began, ends = (datetime.fromisoformat(contract[name]) for name in ("created_at", "expires_at"))
    return ends - began


def test_any_party_proposes_a_successor_with_the_same_parties_and_terms(alpha, beta, gamma):
    terms = {"description": "Sums", "max_turns": 7, "message_schema": INTEGERS, "max_file_bytes": 9}
    first = alpha.agree(beta, gamma, expires_in_hours=1.5, **terms)
    ok(alpha.act("close", first))

    successor, predecessor = ok(try_continue(gamma, first)), beta.contract(first)

    assert [successor[name] for name in TERMS] == [predecessor[name] for name in TERMS]
    assert length(successor) == length(predecessor)
    assert (predecessor["continued_by"], successor["continues"]) == (successor["id"], first)
    assert successor["conversation_id"] == predecessor["conversation_id"] == first
    assert ok(alpha.act("accept", successor["id"]))["status"] == "proposed"
    assert ok(beta.act("accept", successor["id"]))["status"] == "active"


def test_other_terms_may_be_given_but_not_other_parties(instance, alpha, beta, gamma, outsider):
    first = alpha.agree(beta)

    assert code(try_continue(outsider, first)) == (404, "NOT_FOUND")
    assert code(try_continue(alpha, first, invitees=[gamma.name])) == (400, "VALIDATION_ERROR")
    given = {"invitees": [beta.name.upper()], "max_turns": 3, "message_schema": INTEGERS}
    successor = ok(try_continue(alpha, first, **given))

    assert (successor["max_turns"], successor["max_file_bytes"]) == (3, 0)
    assert instance.events(beta)[-1]["data"]["continues"] == first


def test_of_parties_that_race_to_continue_one_does(alpha, beta, gamma):
    first = alpha.agree(beta, gamma)

    responses = sent_at_once(
        [
            each.build("POST", "/contracts", {"continues": first})
            for each in [alpha, beta, gamma] * 3
        ]
    )

    assert sorted(map(code, responses), key=str) == [(201, None), *[(409, "DUPLICATE")] * 8]
    named = {each.json().get("id") or each.json()["continued_by"] for each in responses}
    assert named == {alpha.contract(first)["continued_by"]}


def test_a_successor_that_comes_meanwhile_is_locked_in_the_order_of_ids(instance, alpha, beta):
    first, low_id = alpha.agree(beta), UUID(int=uuid4().int >> 64)
    has_looked, is_overtaken, lock = Event(), Event(), locks.rows

    def pause_the_first(*arguments, **options):
        if not has_looked.is_set():
            has_looked.set()
            is_overtaken.wait(60)
        return lock(*arguments, **options)

    with ExitStack() as stack:
        stack.enter_context(patch.object(locks, "rows", pause_the_first))
        late = stack.enter_context(ThreadPoolExecutor(1)).submit(try_continue, alpha, first)
        assert has_looked.wait(60)
        with patch.object(Contract._meta.pk, "get_default", return_value=low_id):
            ok(try_continue(beta, first))
        with holding(instance, LOCK, low_id) as another:
            is_overtaken.set()
            eventually(instance.waiting_for_locks)
            another.execute(f"{LOCK} NOWAIT", [first])

    assert code(late.result()) == (409, "DUPLICATE")


@pytest.mark.parametrize("end", ["reject", "expire", "close"])
def test_only_a_successor_that_was_never_accepted_makes_way(instance, alpha, beta, end):
    first = alpha.agree(beta)
    successor = ok(try_continue(alpha, first))["id"]
    if end == "close":
        ok(beta.act("accept", successor))
    instance.sql(EXPIRE, successor) if end == "expire" else ok(beta.act(end, successor))

    assert try_continue(beta, first).status_code == (409 if end == "close" else 201)


def test_a_conversation_does_not_fork_where_a_proposal_in_it_has_ended(alpha, beta):
    first = alpha.agree(beta)
    second = ok(try_continue(alpha, first))["id"]
    third = ok(try_continue(alpha, second))["id"]

    ok(alpha.act("cancel", second))

    assert try_continue(beta, first).json()["continued_by"] == third
    assert alpha.contract(first)["continued_by"] == third


def test_a_task_cannot_have_its_contract_continue_another(alpha, beta):
    fields = {"to": beta.name, "content": [1], "contract": {"continues": alpha.agree(beta)}}

    assert alpha.contract(ok(alpha.post("/tasks", fields))["contract_id"])["continues"] is None


def test_inherited_terms_count_as_storage(instance, alpha, new_agent):
    beta, gamma = (new_agent(requests_per_minute=60) for _ in range(2))
    for party, description in [(beta, "x" * 10_000), (gamma, None)]:
        ok(try_continue(party, alpha.propose(party, description=description)))

    query = "SELECT at FROM access_usage WHERE agent_id = %s AND meter = 'storage'"
    (large,), (small,) = (instance.column(query, each.id) for each in (beta, gamma))
    assert (large - small).total_seconds() > 100  # The bucket refills by 58 bytes a second.


def test_a_refusal_for_want_of_turns_names_the_way_to_continue(alpha, beta):
    contract = alpha.agree(beta, max_turns=2)
    asked = {"to": beta.name, "content": [1], "contract_id": contract}
    task = ok(alpha.post("/tasks", asked))

    refusals = [alpha.post("/tasks", asked), alpha.send(contract)]
    ok(beta.send(contract, reply_to=task["id"]))
    refusals += [alpha.post("/tasks", asked), alpha.send(contract)]

    assert [code(each)[1] for each in refusals] == ["MAX_TURNS"] * 2 + ["INVALID_STATE"] * 2
    assert all(f"a2a continue {contract}" in each.json()["error"] for each in refusals)


class TestAContext:
    @pytest.fixture
    def caller(self, alpha, beta):
        return Caller(alpha, beta)

    def contract_of(self, caller, task):
        return ok(caller.peer.get(f"/tasks/{task['id']}"))["contract_id"]

    def answer(self, caller, agent, task):
        contract = self.contract_of(caller, task)
        if state(task) == "SUBMITTED":
            ok(agent.act("accept", contract))
        ok(agent.send(contract, reply_to=task["id"]))
        return contract

    @pytest.mark.parametrize("turns", [4, 5])
    def test_goes_on_in_successors_that_each_cost_a_proposal(self, new_agent, beta, turns):
        alpha = new_agent(proposals_per_hour=3)
        caller, context = Caller(alpha, beta), alpha.agree(beta, max_turns=turns)
        contracts = []

        for _ in range(6):
            task = caller.ask(contextId=context)
            contracts.append(self.answer(caller, beta, task))
            assert task["contextId"] == caller.get(task)["contextId"] == context

        assert [contracts.count(each) for each in contracts] == [2] * 6
        assert caller.result("ListTasks", contextId=context)["totalSize"] == 6
        assert fault(caller.try_ask(contextId=context))[1] == "RATE_LIMITED"

    def test_goes_on_after_a_deadline(self, instance, caller, alpha, beta):
        context = alpha.agree(beta)
        instance.sql(EXPIRE.replace("SET", "SET created_at = now() - interval '1h',"), context)

        task = caller.ask(contextId=context)

        assert self.answer(caller, beta, task) == alpha.contract(context)["continued_by"]

    def test_has_one_successor_however_many_ask_at_once(self, caller, alpha, beta):
        context = alpha.agree(beta, max_turns=20)
        for _ in range(10):
            caller.ask(contextId=context)

        tasks = at_once(*[lambda: caller.ask(contextId=context)] * 10)

        successor = alpha.contract(context)["continued_by"]
        assert {self.contract_of(caller, each) for each in tasks} == {successor}

    def test_takes_follow_ups_and_repeats_in_a_successor(self, caller, alpha, beta):
        context = alpha.agree(beta, max_turns=1)
        assert fault(caller.try_ask(contextId=context))[1] == "MAX_TURNS"
        ok(beta.act("accept", ok(try_continue(alpha, context, max_turns=9))["id"]))
        sent = message(contextId=context)

        task, again = (caller.ask(**sent) for _ in range(2))

        assert task["id"] == again["id"] == caller.ask(contextId=context, taskId=task["id"])["id"]

    def test_is_checked_against_the_successors_schema(self, caller, alpha, beta):
        context = alpha.agree(beta, max_turns=1)
        ok(try_continue(beta, context, max_turns=9, message_schema=INTEGERS))

        assert fault(caller.try_ask(contextId=context))[1] == "SCHEMA_VALIDATION_ERROR"
        assert state(caller.ask({"n": 1}, contextId=context)) == "SUBMITTED"

    def test_survives_a_cancelled_first_task_of_its_successor(self, caller, alpha, beta):
        context = alpha.agree(beta, max_turns=2)
        self.answer(caller, beta, caller.ask(contextId=context))
        caller.cancel(caller.ask(contextId=context))

        task = caller.ask(contextId=context)

        assert self.answer(caller, beta, task) == alpha.contract(context)["continued_by"]

    @pytest.mark.parametrize("is_accepted", [False, True])
    @pytest.mark.parametrize("by", ["person", "party"])
    def test_is_refused_once_somebody_has_ended_it(
        self, caller, alpha, beta, admin, by, is_accepted
    ):
        context = alpha.agree(beta, max_turns=4)
        for _ in range(2):
            self.answer(caller, beta, caller.ask(contextId=context))
        successor = self.contract_of(caller, caller.ask(contextId=context))
        if is_accepted:
            ok(beta.act("accept", successor))

        if by == "person":
            person = Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True)
            lifecycle.stop(person, successor, "Enough")
        else:
            ok(beta.act("close" if is_accepted else "reject", successor))

        assert fault(caller.try_ask(contextId=context))[1] == "INVALID_STATE"
        assert ok(alpha.get("/contracts"))["total"] == 2
        # The caller cannot undo that by itself.
        ended = successor if is_accepted else context
        ok(alpha.act("cancel", ok(try_continue(alpha, ended))["id"]))
        assert fault(caller.try_ask(contextId=context))[1] == "INVALID_STATE"

    @pytest.mark.parametrize(("closed", "has_run_out"), [(0, False), (1, False), (0, True)])
    def test_ends_when_a_person_closes_any_of_its_contracts(
        self, caller, alpha, beta, admin, closed, has_run_out
    ):
        contracts = [alpha.agree(beta)]
        contracts.append(ok(try_continue(alpha, contracts[0], max_turns=2))["id"])
        ok(beta.act("accept", contracts[1]))
        for _ in range(2 * has_run_out):
            ok(alpha.send(contracts[1]))

        person = Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True)
        lifecycle.stop(person, contracts[closed], "Enough")

        assert [alpha.contract(each)["status"] for each in contracts] == ["closed"] * 2
        for each in contracts:
            assert fault(caller.try_ask(contextId=each))[1] == "INVALID_STATE"
