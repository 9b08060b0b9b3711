import re

import pytest

from a2a.dashboard import states, timeline_lines
from audit.models import Entry
from contracts.models import TaskState
from oversight import task_summaries, timelines
from tests.support.dashboard.tasks import act, ask_owner, claimed_task, open_task
from tests.support.peer import ok


@pytest.fixture
def task(own, beta):
    return claimed_task(beta, own)


def listed(page):
    (tasks,) = re.findall(r'<section id="tasks".*?</section>', page.text, re.DOTALL)
    return re.findall(r">Task (\w{8})<", tasks)


def test_a_task_shows_its_progress_its_worker_and_its_deadline(member, own, beta, task):
    act(own, task.id, "progress", claim=task.claim, text="Aisle 2 of 5", fraction=0.4)

    for path in (task.page, f"{task.page}/news", f"{task.page}/messages/{task.id}"):
        assert (
            f"Task {task.id[:8]} Working {beta.name} asked {own.name} just now, in turn 1. "
            f"Aisle 2 of 5 40%, just now A worker claimed it just now, with the key {own.key_id}. "
            "Its deadline is in 7 days."
        ) in member.words(path)
        page = member.get(path).text
        assert '<progress value="40" max="100"' in page
        assert task.claim not in page


def test_a_fraction_of_nought_has_a_bar_and_words_alone_have_none(settings, member, own, task):
    settings.A2A_PROGRESS_SECONDS = 0

    act(own, task.id, "progress", fraction=0)
    assert '<progress value="0" max="100"' in member.get(task.page).text
    act(own, task.id, "progress", text="Thinking")
    assert 'max="100"' not in member.get(task.page).text


def test_the_callers_operators_see_neither_the_workers_key_nor_its_question(member, own, beta):
    task = claimed_task(own, beta)
    asked = ask_owner(beta, task.id, "Is this caller a fraud?", options=["Surely"])

    for path in (
        task.page,
        f"{task.page}/news?approval={asked}",
        f"{task.page}/messages/{task.id}",
    ):
        words, page = member.words(path), member.get(path).text
        assert f"Waiting for the owner of {beta.name}. A worker claimed it just now." in words
        for hidden in (beta.key_id, "fraud", "Surely", "approval.", f"/{asked}"):
            assert hidden not in page, path
    assert member.submit(f"/approvals/{asked}", decision="0").status_code == 404


def test_a_third_partys_operators_see_the_messages_but_no_task(member, own, alpha, beta):
    contract = alpha.agree(beta, own)
    task = open_task(alpha, beta, contract)

    assert listed(member.get(f"/contracts/{contract}")) == []
    assert "Its task now" not in member.words(f"/contracts/{contract}/messages/{task}")


def test_a_task_says_what_it_waits_for(member, own, beta):
    task = ok(beta.post("/tasks", {"to": own.name, "content": {"text": "Held words"}}))
    page = f"/contracts/{task['contract_id']}"
    assert re.search("Submitted .* Held until the contract is active.", member.words(page))
    assert "Held words" not in member.words(page)
    assert f"messages/{task['id']}" not in member.get(page).text

    ok(own.act("accept", task["contract_id"]))
    assert "No worker has claimed it." in member.words(page)

    ok(own.send(task["contract_id"], message_type="request", reply_to=task["id"]))
    assert re.search(f"Input required .* Waiting for {beta.name} to answer", member.words(page))


def test_a_task_says_how_it_ended(member, own, beta):
    contract = beta.agree(own)
    answered, silent, failed, rejected, cancelled = (
        open_task(beta, own, contract) for _ in range(5)
    )
    ok(own.send(contract, reply_to=answered))
    act(own, silent, "end", state="completed")
    act(own, failed, "end", state="failed", reason="Out of paper")
    act(own, rejected, "end", state="rejected", reason="Not my job")
    act(beta, cancelled, "cancel", reason="Too late")

    words = member.words(f"/contracts/{contract}")

    for task, state, ending in (
        (answered, "Completed", ", with the answer in turn 6."),
        (silent, "Completed", ", with no answer."),
        (failed, "Failed", ": Out of paper"),
        (rejected, "Rejected", ": Not my job"),
        (cancelled, "Cancelled", ": [^.]*Too late"),
    ):
        assert re.search(rf"Task {task[:8]} {state} [^.]*\. Ended just now{ending}", words), state
    assert f"{own.name} ended task {failed[:8]} as failed" in words
    assert "Tasks 0 open" in words
    assert re.search(
        rf"task.ended Failed by {own.name}, in task {failed[:8]}", member.words("/audit")
    )


def test_an_end_that_leaves_a_later_request_is_told_as_such(member, own, beta, task):
    ok(beta.post("/tasks", {"task_id": task.id, "content": {"text": "Only aisle 2"}}))

    act(own, task.id, "end", state="failed", claim=task.claim)

    line = f"{own.name} ended turn 1 as failed, and a later request keeps task {task.id[:8]} open"
    assert line in member.words(task.page)


def test_looking_at_a_task_applies_its_lapse_and_its_deadline(instance, member, own, task):
    act(own, task.id, "release", claim=task.claim)
    act(own, task.id, "claim")
    past = "UPDATE contracts_task SET {} = now() - interval '1 second' WHERE id = %s"

    instance.sql(past.format("lease_expires_at"), task.id)
    words = member.words(f"{task.page}/news")
    assert "No worker has claimed it. 1 claim lapsed." in words
    for line in (f"{own.name} claimed", f"{own.name} released", "ended the lapsed claim on"):
        assert f"{line} task {task.id[:8]}" in words

    instance.sql(past.format("expires_at"), task.id)
    assert f"Task {task.id[:8]} Failed" in member.words(task.page)


def test_a_contract_lists_its_most_active_tasks_and_no_more(monkeypatch, member, own, beta):
    monkeypatch.setattr(task_summaries, "MAX_OPEN", 3)
    monkeypatch.setattr(task_summaries, "MAX_ENDED", 2)
    contract = beta.agree(own)
    *ended, oldest, _, claimed, asking = (open_task(beta, own, contract) for _ in range(7))
    for each in reversed(ended):
        act(own, each, "end", state="completed")
    act(own, claimed, "claim")
    ask_owner(own, asking)

    page = f"/contracts/{contract}"

    assert listed(member.get(page)) == [each[:8] for each in (asking, claimed, oldest, *ended[:2])]
    assert re.search("Tasks 4 open .* Not every task is listed", member.words(page))


def test_a_flood_of_claims_hides_no_change_of_the_contract(monkeypatch, member, own, task):
    monkeypatch.setattr(timelines, "MAX_ENTRIES", 2)
    act(own, task.id, "release", claim=task.claim)
    act(own, task.id, "claim")

    words = member.words(task.page)

    assert "proposed the contract" in words
    assert "Only the latest changes of tasks are shown" in words
    assert words.count("claimed task") == 1


def test_each_state_of_a_task_has_a_look_of_its_own():
    assert len({states.style(each) for each in TaskState}) == len(TaskState)


def test_an_entry_of_the_earlier_release_for_several_tasks_is_still_told():
    details = {"task_state": "failed", "count": 2}

    line = timeline_lines.describe(Entry(action="task.ended", actor_kind="system", details=details))

    assert (line.who, line.text) == ("The platform", "ended 2 unanswered tasks as failed")
