"""Opening a task, reading it, and the ways in which it ends."""

from datetime import datetime, timedelta

import pytest

from contracts.tasks import deadlines
from core.actors import SYSTEM
from tests.support.api.redaction import redact
from tests.support.bridge.caller import Caller
from tests.support.peer import code, ok
from tests.support.tasks.api import INTEGERS, signed_only

HELLO = {"text": "hello"}


def test_a_request_is_held_until_its_contract_is_accepted_and_then_answered(ask, alpha, beta):
    task = ask(is_held=True, max_turns=6)
    assert task.fields("state", "version", "request") == ("submitted", 1, None)
    assert code(beta.get(task.path)) == code(task.do("claim")) == (404, "NOT_FOUND")
    assert (alpha.contract(task.contract)["max_turns"], beta.messages(task.contract)) == (6, [])

    assert ok(beta.act("accept", task.contract))["is_implied"] is True
    given = ok(beta.get(task.path))
    answer = ok(task.reply("42"))

    assert (given["state"], given["request"]["content"]) == ("working", HELLO)
    assert (given["caller"]["name"], given["agent"]["name"]) == (alpha.name, beta.name)
    assert given["request"]["task_id"] == given["request"]["a2a"]["task_id"] == task.id
    assert task.fields("state", "answer", "version") == ("completed", answer, 3)
    assert task.events(alpha) == task.events(beta) == ["task.ended completed"]


def test_a_question_waits_for_the_caller_and_a_follow_up_answers_it(ask):
    task = ask()
    question = ok(task.reply("Which branch?", "request"))
    assert task.fields("state", "question", "answer", "waiting_for") == (
        "input_required", question, None, "caller",
    )  # fmt: skip

    request = task.follow_up("main")

    assert task.fields("state", "question", "waiting_for") == ("working", None, None)
    assert ok(task.reply(reply_to=request))["task_state"] == "completed"


@pytest.mark.parametrize("state", ["completed", "failed", "rejected"])
def test_an_end_needs_no_turn_no_hourly_message_and_no_fit_with_the_schema(
    instance, ask, alpha, beta, state
):
    task = ask({"n": 1}, max_turns=2, message_schema=INTEGERS)
    instance.sql("UPDATE access_agent SET messages_per_hour = 1 WHERE id = %s", beta.id)
    ok(beta.send(beta.agree(alpha)))

    ended = ok(task.do("end", state=state, reason="It broke"))

    assert (ended["state"], ended["end_reason"], ended["answer"]) == (state, "It broke", None)
    assert alpha.contract(task.contract)["current_turns"] == 1
    assert task.events(alpha) == task.events(beta) == [f"task.ended {state}"]
    assert Caller(alpha, beta).outcome({"id": task.id}) == (state.upper(), [{"text": "It broke"}])


def test_a_task_that_was_ended_without_words_has_no_artifact_and_no_old_message(ask, alpha, beta):
    task = ask()
    ok(task.reply("Half way", "update"))

    ok(task.do("end", state="completed"))

    assert Caller(alpha, beta).outcome({"id": task.id}) == ("COMPLETED", None)


def test_cancelling_tells_both_sides_and_withdraws_a_proposal_that_nothing_needs(ask, alpha, beta):
    posted, held = ask(), ask(is_held=True)

    assert ok(posted.do("cancel", reason="Too late"))["end_reason"] == "Too late"
    assert ok(held.do("cancel"))["state"] == "cancelled"

    assert posted.events(alpha) == posted.events(beta) == held.events(alpha) == ["task.cancelled"]
    assert held.events(beta) == []
    statuses = [alpha.contract(each.contract)["status"] for each in (posted, held)]
    assert statuses == ["active", "cancelled"]


def test_a_task_fails_with_its_contract_and_both_sides_hear_it(ask, alpha, beta):
    task = ask()

    ok(alpha.act("close", task.contract, {"reason": "Enough"}))

    assert task.fields("state", "end_reason") == ("failed", "Enough")
    assert task.events(alpha) == task.events(beta) == ["task.ended failed"]


@pytest.mark.parametrize("noticed_by", ["a read", "a list", "the bridge", "a reply", "the sweep"])
def test_a_task_fails_at_its_deadline_whatever_notices_it(ask, alpha, beta, noticed_by):
    task = ask()
    task.make_due("expires_at")

    {
        "a read": task.now,
        "a list": lambda: ok(beta.get("/tasks")),
        "the bridge": lambda: Caller(alpha, beta).get({"id": task.id}),
        "a reply": lambda: ok(task.reply()),
        "the sweep": lambda: deadlines.apply_due(SYSTEM),
    }[noticed_by]()

    assert task.events(alpha) == task.events(beta) == ["task.ended failed"]
    assert task.fields("state", "answer") == ("failed", None)
    assert alpha.contract(task.contract)["status"] == "active"


def test_a_held_request_that_is_overdue_is_never_posted(ask, alpha, beta):
    accepted, ignored = ask(is_held=True), ask(is_held=True)
    accepted.make_due("expires_at"), ignored.make_due("expires_at")

    ok(beta.act("accept", accepted.contract))

    assert beta.messages(accepted.contract) == []
    assert accepted.fields("state") == ignored.fields("state") == ("failed",)
    assert alpha.contract(ignored.contract)["close_cause"] == "deadline"


def test_a_task_lasts_as_long_as_was_asked_and_no_longer_than_its_contract(alpha, beta):
    def deadline(**fields):
        terms = {"contract": {"expires_in_hours": 1}}
        task = ok(alpha.post("/tasks", {"to": beta.name, "content": HELLO, **terms, **fields}))
        life = datetime.fromisoformat(task["expires_at"]) - datetime.fromisoformat(
            task["created_at"]
        )
        return life, task["expires_at"] == alpha.contract(task["contract_id"])["expires_at"]

    assert deadline(expires_in_seconds=90.5) == (timedelta(seconds=90.5), False)
    assert [deadline()[1], deadline(expires_in_seconds=7200)[1]] == [True, True]


def test_redacting_a_request_fails_its_task_and_erases_its_progress(ask, shell, alpha, beta):
    task = ask("The password is hunter2")
    ok(task.do("progress", text="Trying hunter2"))

    redact(shell, task.now()["request"])

    assert task.fields("state", "end_reason") == ("failed", "Its request was redacted")
    assert "hunter2" not in alpha.get(task.path).text
    assert task.events(beta) == ["task.ended failed"]


def test_each_side_lists_its_own_tasks(ask, alpha, beta):
    working, held, done = ask(), ask(is_held=True), ask()
    ok(done.reply())

    def listed(side, query=""):
        return [each["id"] for each in ok(side.get(f"/tasks?{query}"))["data"]]

    assert listed(beta) == listed(beta, "role=agent") == [working.id]
    assert listed(alpha, "role=caller") == [working.id, held.id]
    assert listed(alpha, "role=caller&state=all") == [working.id, held.id, done.id]
    assert listed(alpha) == listed(beta, "role=caller&state=all") == []


@signed_only
def test_accepted_tasks_use_up_neither_the_hours_proposals_nor_anyones_room(instance, ask, alpha):
    instance.sql(
        "UPDATE access_agent SET proposals_per_hour = 2, max_contracts = 2 WHERE id = %s", alpha.id
    )
    for _ in range(5):
        task = ask(is_held=True)
        ok(task.agent.act("accept", task.contract))
        ok(task.do("end", state="completed"))

    assert ok(alpha.get("/contracts?status=active"))["total"] == 2


def test_a_repeat_opens_no_second_task_and_gets_the_first_as_it_stands(alpha, beta):
    asked = {"to": beta.name.upper(), "content": HELLO}
    first = ok(alpha.post("/tasks", asked, key="k"))
    ok(beta.act("accept", first["contract_id"]))

    repeat = alpha.post("/tasks", asked, key="k")

    assert (repeat.status_code, repeat.headers["X-Idempotency-Replay"]) == (201, "true")
    assert (ok(repeat)["id"], ok(repeat)["state"]) == (first["id"], "working")
    other = alpha.post("/tasks", asked | {"content": [1]}, key="k")
    assert code(other) == (422, "IDEMPOTENCY_MISMATCH")
    assert ok(alpha.get("/contracts"))["total"] == 1


@signed_only
def test_a_bad_request_is_refused_by_name_and_leaves_nothing(ask, alpha, beta, gamma):
    task, ended = ask(), ask()
    ok(ended.do("cancel"))
    to, wrong = {"to": beta.name}, (400, "VALIDATION_ERROR")

    for fields, expected, words in [
        ({}, wrong, "to is required"),
        ({"to": "nobody-at-all"}, (400, "INVALID_INVITEES"), "nobody-at-all"),
        ({"to": alpha.name}, wrong, "itself"),
        (to | {"content": "text"}, wrong, "content must be"),
        (to | {"content": {}}, (400, "EMPTY_MESSAGE"), "empty"),
        (to | {"contract": []}, wrong, "contract must be an object"),
        (to | {"contract": {"maxTurns": 3}}, wrong, "max_turns"),
        (to | {"contract": {"max_turns": 0}}, wrong, "contract.max_turns"),
        (to | {"contract": {"max_turns": 1}}, (409, "MAX_TURNS"), "Raise max_turns"),
        (to | {"contract": {"message_schema": INTEGERS}}, (400, "SCHEMA_VALIDATION_ERROR"), ""),
        (to | {"contract": {}, "contract_id": task.contract}, wrong, "with contract_id"),
        (to | {"contract_id": "12"}, wrong, "contract_id must be a UUID"),
        (to | {"contract_id": beta.agree(gamma)}, (404, "NOT_FOUND"), "contract_id"),
        (to | {"expires_in_seconds": 0}, wrong, "expires_in_seconds"),
        ({"task_id": task.id, "expires_in_seconds": 5}, wrong, "with task_id"),
        ({"task_id": task.id, "contract_id": ended.contract}, wrong, task.contract),
        ({"task_id": task.id, "to": gamma.name}, (404, "NOT_FOUND"), "no such task"),
        ({"task_id": ended.id}, (409, "INVALID_STATE"), "it is cancelled"),
    ]:
        refused = alpha.post("/tasks", {"content": HELLO, **fields})

        assert (code(refused), words in refused.json()["error"]) == (expected, True), refused.text
    assert ok(alpha.get("/contracts"))["total"] == 2
    assert task.fields("version") == (1,)


def test_only_its_two_sides_can_see_or_change_a_task_and_each_only_in_its_own_way(
    ask, alpha, beta, gamma, outsider
):
    task = ask(contract=alpha.agree(beta, gamma))
    claim = task.claim()
    before = task.now()
    writes = {
        "claim": {},
        "progress": {"text": "x"},
        "release": {"claim": claim},
        "end": {"state": "failed"},
        "cancel": {},
    }
    follow_up = {"task_id": task.id, "content": HELLO}
    approval = {"task_id": task.id, "action": "Pay"}

    for stranger in outsider, gamma:
        tries = [task.do(name, stranger, **fields) for name, fields in writes.items()]
        tries += [task.do("end", stranger), stranger.get(task.path)]
        tries += [stranger.post("/tasks", follow_up), stranger.post("/approvals", approval)]
        assert {code(each) for each in tries} == {(404, "NOT_FOUND")}
    tries = [
        task.do(name, beta if name == "cancel" else alpha, **fields)
        for name, fields in writes.items()
    ]
    tries += [beta.post("/tasks", follow_up), alpha.post("/approvals", approval)]
    assert {code(each) for each in tries} == {(403, "FORBIDDEN")}
    assert task.now() == before


@signed_only
def test_nothing_changes_a_task_that_has_ended(ask):
    task = ask()
    ok(task.do("end", state="rejected"))
    before = task.now()

    for refused in [
        task.do("claim"),
        task.do("progress", fraction=1),
        task.do("end", state="completed"),
        task.do("cancel"),
    ]:
        assert code(refused) == (409, "INVALID_STATE")
        assert "it is rejected" in refused.json()["error"]
    assert ok(task.reply())["task_id"] is None
    assert task.fields("state", "version", "answer") == ("rejected", before["version"], None)


@signed_only
def test_the_kill_switch_stops_every_write_to_a_task_and_its_caller_hears_of_it(ask, frozen, alpha):
    task = ask()
    claim = task.claim()

    frozen()

    tries = [task.do(name, claim=claim) for name in ("claim", "progress", "release", "cancel")]
    tries += [task.do("end", state="failed"), alpha.post("/tasks", {})]
    assert {code(each) for each in tries} == {(503, "SYSTEM_FROZEN")}
    assert task.fields("state", "is_claimed") == ("failed", False)
    assert task.events(alpha) == ["task.ended failed"]


@signed_only
def test_a_refused_request_is_on_its_contracts_record(instance, ask, alpha, beta):
    task = ask(max_turns=2)

    alpha.post("/tasks", {"to": beta.name, "content": HELLO, "contract_id": task.contract})

    assert instance.audit("contract_id", task.contract)[-1]["details"]["code"] == "MAX_TURNS"
