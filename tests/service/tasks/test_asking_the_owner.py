"""A question to the owner that a task waits for."""

from uuid import UUID

import pytest

from contracts import approvals
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.bridge.caller import Caller
from tests.support.peer import code, ok
from tests.support.races import at_once
from tests.support.tasks.api import signed_only

pytestmark = signed_only


@pytest.fixture
def decide(admin):
    def as_a_person(approval, approved=True, answer=""):
        person = Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True)
        try:
            return approvals.decide(person, UUID(approval["id"]), approved=approved, answer=answer)
        except Refusal as refusal:
            return refusal.code

    return as_a_person


def ask_owner(task, **fields):
    return ok(task.agent.post("/approvals", {"action": "Deploy?", "task_id": task.id, **fields}))


def outcome(agent, approval):
    now = ok(agent.get(f"/approvals/{approval['id']}"))
    return now["status"], now["answer"]


def test_the_caller_learns_only_that_the_task_waits_for_its_owner(
    instance, ask, decide, alpha, beta
):
    task = ask()
    first, second = ask_owner(task, options=["staging", "live"]), ask_owner(task)
    assert (first["task_id"], first["contract_id"]) == (task.id, task.contract)
    assert task.fields("state", "waiting_for", "version") == ("working", "owner", 2)
    assert Caller(alpha, beta).get({"id": task.id})["metadata"]["waitingFor"] == "owner"

    decide(first, answer="live")
    assert task.fields("waiting_for") == ("owner",)
    decide(second, approved=False)

    assert task.fields("waiting_for", "version") == (None, 3)
    assert (outcome(beta, first), outcome(beta, second)) == (("approved", "live"), ("denied", None))
    assert instance.events(beta)[-2]["data"]["answer"] == "live"
    assert not any(name.startswith("approval") for name in instance.event_names(alpha))


@pytest.mark.parametrize(
    ("fields", "typed", "expected"),
    [
        ({"kind": "question"}, " main ", "main"),
        ({"kind": "question"}, " ", "VALIDATION_ERROR"),
        ({"kind": "question", "options": ["a"]}, "my own words", "my own words"),
        ({"options": ["a", " two\nlines"]}, "two\r\nlines", " two\nlines"),
        ({"options": ["a"]}, "b", "VALIDATION_ERROR"),
        ({}, "yes", None),
    ],
)
def test_an_answer_must_be_of_the_kind_that_was_asked_for(ask, decide, fields, typed, expected):
    decided = decide(ask_owner(ask(), **fields), answer=typed)

    assert getattr(decided, "answer", decided) == expected


@pytest.mark.parametrize(
    "how", ["answered", "asked back", "ended", "cancelled", "closed", "released", "lapsed"]
)
def test_a_question_ends_with_its_task_or_with_the_run_that_asked_it(
    instance, ask, decide, alpha, beta, how
):
    task = ask()
    claim = task.claim()
    approval = ask_owner(task)

    {
        "answered": task.reply,
        "asked back": lambda: task.reply("Which?", "request"),
        "ended": lambda: task.do("end", state="failed"),
        "cancelled": lambda: task.do("cancel"),
        "closed": lambda: alpha.act("close", task.contract),
        "released": lambda: task.do("release", claim=claim),
        "lapsed": task.lapse,
    }[how]()

    assert task.fields("waiting_for") == ("caller" if how == "asked back" else None,)
    assert instance.event_names(beta).count("approval.expired") == 1
    assert (outcome(beta, approval), decide(approval)) == (("expired", None), "INVALID_STATE")


def test_a_question_that_no_run_asked_outlasts_a_release_but_not_its_own_time(instance, ask, beta):
    task = ask()
    approval = ask_owner(task)

    ok(task.do("release", claim=task.claim()))
    assert task.fields("waiting_for") == ("owner",)
    instance.sql("UPDATE contracts_approval SET expires_at = now() WHERE id = %s", approval["id"])

    assert outcome(beta, approval) == ("expired", None)
    assert task.fields("waiting_for") == (None,)


def test_a_decision_that_races_with_the_tasks_end_settles_the_question_once(
    instance, ask, decide, alpha, beta
):
    contract = alpha.agree(beta)
    for _ in range(10):
        task = ask(contract=contract)
        approval = ask_owner(task)

        _, cancelled = at_once(
            lambda approval=approval: decide(approval), lambda task=task: task.do("cancel")
        )

        assert cancelled.is_success
        assert outcome(beta, approval)[0] in ("approved", "expired")
    assert sum(name.startswith("approval.") for name in instance.event_names(beta)) == 10


def test_a_bad_question_is_refused_by_name_and_the_task_does_not_wait(ask, beta):
    task = ask()

    for fields, words in [
        ({"options": list("abcdefghijk")}, "limit of 10"),
        ({"options": ["x" * 101]}, "limit of 100"),
        ({"options": ["a", " a"]}, "twice"),
        ({"options": [""]}, "blank"),
        ({"options": "a"}, "must be an array"),
        ({"kind": "poll"}, "approval, question"),
        ({"task_id": "7"}, "UUID"),
        ({"task_id": None, "claim": "c"}, "needs a task_id"),
    ]:
        refused = beta.post("/approvals", {"action": "Deploy?", "task_id": task.id, **fields})

        assert (code(refused), words in refused.text) == ((400, "VALIDATION_ERROR"), True), fields
    assert task.fields("waiting_for") == (None,)
