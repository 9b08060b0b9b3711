"""Claims, their leases, and progress."""

import uuid
from collections import Counter

import pytest

from tests.support.peer import code, ok
from tests.support.races import sent_at_once
from tests.support.tasks.api import signed_only

pytestmark = signed_only
LOST = (409, "CLAIM_LOST")


def uses_of(task, claim):
    return [
        task.do("progress", claim=claim, text="x"),
        task.do("release", claim=claim),
        task.do("end", state="failed", claim=claim),
        task.agent.post("/approvals", {"action": "Pay", "task_id": task.id, "claim": claim}),
        task.reply(claim=claim),
    ]


def test_of_32_claims_at_once_one_wins(instance, ask, beta):
    task = ask()

    answers = sent_at_once([beta.build("POST", f"{task.path}/claim") for _ in range(32)])

    assert Counter(map(code, answers)) == {(200, None): 1, (409, "ALREADY_CLAIMED"): 31}
    [won] = [each.json() for each in answers if each.is_success]
    assert (won["lease_seconds"], won["task"]["is_claimed"]) == (60, True)
    assert instance.actions(task.contract).count("task.claimed") == 1
    assert won["claim"] not in task.caller.get(task.path).text


def test_an_answer_an_end_and_a_cancellation_that_race_end_a_task_once(ask, alpha, beta):
    contract = alpha.agree(beta)
    for _ in range(10):
        task = ask(contract=contract)
        answer = {"content": [1], "reply_to": task.id, "claim": task.claim()}

        answers = sent_at_once(
            [
                beta.build("POST", f"/contracts/{contract}/messages", answer),
                alpha.build("POST", f"{task.path}/cancel"),
                beta.build("POST", f"{task.path}/end", {"state": "failed"}),
            ]
        )

        assert sorted(each.status_code for each in answers)[1:] == [409, 409]
        winner = [each.is_success for each in answers].index(True)
        assert task.fields("state") == (["completed", "cancelled", "failed"][winner],)
        assert len(task.events(alpha)) == len(task.events(beta)) == 1


def test_a_repeated_claim_gets_the_same_claim_while_that_is_live(ask):
    task = ask()

    assert ok(task.do("claim", key="k"))["claim"] == ok(task.do("claim", key="k"))["claim"]
    task.lapse()
    assert code(task.do("claim", key="k")) == LOST


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("released", "released"),
        ("taken over", "another worker"),
        ("another task's", "another worker"),
        ("made up", "another worker"),
        ("no UUID", "another worker"),
        ("cancelled", "cancelled"),
        ("asked back", "input_required"),
    ],
)
def test_a_stale_or_foreign_claim_is_refused_with_its_cause_and_changes_nothing(ask, case, cause):
    task = ask()
    claim = task.claim()
    match case:
        case "released":
            ok(task.do("release", claim=claim))
        case "taken over":
            task.lapse(), task.claim()
        case "another task's":
            claim = ask(contract=task.contract).claim()
        case "made up" | "no UUID":
            claim = str(uuid.uuid4()) if case == "made up" else "mine"
        case "cancelled":
            ok(task.do("cancel"))
        case "asked back":
            ok(task.reply("Which?", "request", claim=claim))
    before = task.now()

    for refused in uses_of(task, claim):
        assert (code(refused), cause in refused.json()["error"]) == (LOST, True), refused.text
    assert task.now() == before


def test_a_lapsed_claim_can_only_still_deliver_its_answer(ask):
    task = ask()
    claim = task.claim()
    task.lapse()

    *refused, answer = uses_of(task, claim)

    assert {code(each) for each in refused} == {LOST}
    assert all("lease ran out" in each.json()["error"] for each in refused)
    assert ok(answer)["task_state"] == "completed"


def test_a_task_is_offered_again_after_a_lapse_and_fails_after_the_third(ask, alpha, beta):
    task = ask()
    for _ in range(4):
        ok(task.do("release", claim=task.claim()))

    for expected in "working", "working", "failed":
        task.claim(), task.lapse()
        assert task.fields("state", "is_claimed") == (expected, False)

    assert task.events(beta) == ["task.offered"] * 6 + ["task.ended failed"]
    assert task.events(alpha) == ["task.ended failed"]


def test_only_a_working_task_can_be_claimed_and_an_update_keeps_the_claim(ask):
    task = ask()
    claim = task.claim()

    ok(task.reply("Half way", "update", claim=claim))
    assert task.fields("is_claimed") == (True,)
    ok(task.reply("Which?", "request", claim=claim))

    assert task.fields("is_claimed") == (False,)
    assert code(task.do("claim")) == code(task.do("progress", text="x")) == (409, "INVALID_STATE")


def test_progress_and_renewals_cost_nothing_and_leave_no_trace(instance, ask, alpha, beta):
    task = ask()
    claim = task.claim()

    def traces():
        used = ok(beta.get("/me"))["limits"]["messages_per_hour"]["remaining"]
        turns = alpha.contract(task.contract)["current_turns"]
        return used, turns, instance.actions(task.contract), *map(instance.events, (alpha, beta))

    def lease():
        return instance.column("SELECT lease_expires_at FROM contracts_task WHERE id = %s", task.id)

    before, first_lease, [version] = traces(), lease(), task.fields("version")
    renewed = ok(task.do("progress", claim=claim))
    second_lease = lease()
    reported = ok(task.do("progress", text="Reading", fraction=0))

    assert (renewed["version"], reported["version"]) == (version, version + 1)
    assert first_lease < second_lease == lease()
    assert task.now()["progress"] == {
        "text": "Reading",
        "fraction": 0,
        "at": reported["progress"]["at"],
    }
    assert traces() == before


def test_only_the_latest_progress_is_kept_and_it_comes_once_a_second(instance, ask):
    task = ask()
    claim = task.claim()
    ok(task.do("progress", text="One", fraction=0.1))
    move = "UPDATE contracts_task SET progress_at = now() + %s::interval WHERE id = %s"

    instance.sql(move, "1 minute", task.id)
    assert code(task.do("progress", text="Two")) == (429, "RATE_LIMITED")
    ok(task.do("progress", claim=claim))
    instance.sql(move, "-1 second", task.id)

    progress = ok(task.do("progress", text="Three"))["progress"]
    assert (progress["text"], progress["fraction"]) == ("Three", None)


def test_a_workers_routine_leaves_the_minutes_requests_for_its_answer(instance, ask, beta):
    task = ask()
    instance.sql("UPDATE access_agent SET requests_per_minute = 2 WHERE id = %s", beta.id)

    claim = task.claim()
    for _ in range(4):
        ok(task.do("progress", claim=claim)), ok(beta.get(task.path)), ok(beta.get("/tasks"))

    assert ok(task.reply(claim=claim))["task_state"] == "completed"


def test_a_bad_body_is_refused_by_name_and_changes_nothing(ask):
    task = ask()
    before = task.now()

    for action, fields, words in [
        *(
            ("progress", {"fraction": bad}, "fraction")
            for bad in (-0.1, 1.01, "0.5", True, 10**400)
        ),
        ("progress", {"text": "x" * 501}, "500 characters"),
        ("progress", {"text": "a\0b"}, "NUL"),
        ("progress", {"text": " "}, "text is required"),
        ("progress", {"txt": "x"}, "text"),
        ("release", {}, "claim is required"),
        ("release", {"claim": 7}, "claim must be a string"),
        ("end", {}, "state is required"),
        ("end", {"state": "cancelled"}, "completed, failed, rejected"),
        ("end", {"state": ["failed"]}, "completed, failed, rejected"),
        ("end", {"state": "failed", "reply_to": str(uuid.uuid4())}, "reply_to"),
        ("cancel", {"reason": 5}, "reason must be a string"),
    ]:
        refused = task.do(action, **fields)

        assert code(refused) == (400, "VALIDATION_ERROR"), refused.text
        assert words in refused.json()["error"]
    assert task.now() == before


def test_only_the_writes_that_can_go_on_without_end_use_the_storage_allowance(instance, ask, beta):
    task = ask()
    claim = task.claim()
    use_up = "INSERT INTO access_usage (agent_id, meter, number, at) VALUES (%s, 'storage', 0, now() + '2 days')"
    instance.sql("DELETE FROM access_usage WHERE agent_id = %s AND meter = 'storage'", beta.id)
    instance.sql(use_up, beta.id)

    refused = task.do("release", claim=claim), task.do("progress", claim=claim, key="k")

    assert {code(each) for each in refused} == {(429, "RATE_LIMITED")}
    ok(task.do("progress", claim=claim)), ok(task.do("end", state="failed", claim=claim))
