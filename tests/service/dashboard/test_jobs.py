import re
from types import SimpleNamespace

import pytest

from oversight import alerts
from oversight.jobs import listings, outlines
from tests.support.dashboard.tasks import act, ask_owner, delegate
from tests.support.peer import code, ok


@pytest.fixture
def job(own, alpha, beta, gamma):
    """own → alpha → beta → gamma, of which only the first is of the member's team."""
    first = delegate(own, alpha, budget={"max_depth": 3, "max_tokens": 5000})
    second = delegate(alpha, beta, first)
    third = delegate(beta, gamma, second)
    act(alpha, first["id"], "progress", text="Planning", fraction=0.4, usage={"tokens": 100})
    act(gamma, third["id"], "progress", text="Their words", usage={"tokens": 1200, "cost": "0.5"})
    return SimpleNamespace(id=first["job_id"], page=f"/jobs/{first['job_id']}", last=third)


def drawn(browser, path):
    return re.findall(r'id="task-([\w-]+)"', browser.get(path).text)


def go_too_deep(job, agent, to):
    body = {"to": to.name, "content": {"text": "On"}, "parent_id": job.last["id"]}
    assert code(agent.post("/tasks", body)) == (409, "BUDGET_SPENT")


def test_an_admin_sees_the_whole_tree_with_its_progress_and_usage(boss, job, own, alpha, gamma):
    words = boss.words(job.page)

    assert f"Running {own.name} asked {alpha.name} just now. 3 of 3 tasks are open" in words
    assert "Tasks 3 of 100 Levels 3 of 3 Reported tokens 1,300 of 5,000" in words
    assert "40% · Planning" in words
    assert re.search(f"Level 3: {gamma.name} .*Their words Working .* 1,200 tokens 0.50 USD", words)
    contract = f"/contracts/{job.last['contract_id']}"
    assert f'href="{contract}?turn=1#turn-1"' in boss.get(job.page).text
    assert f'href="{job.page}?task={job.last["id"]}#' in boss.get(contract).text


def test_a_member_sees_other_teams_branches_only_as_counts(member, job, own, beta, gamma):
    go_too_deep(job, gamma, own)
    act(gamma, job.last["id"], "end", state="failed", reason="Their reason")

    assert "2 tasks between other teams' agents, 1 open 1,200 tokens" in member.words(job.page)
    assert "another team's agent could not delegate" in member.words(job.page)
    for path in (job.page, f"{job.page}?task={job.last['id']}", f"{job.page}/stop", "/jobs", "/"):
        page = member.get(path).text.replace(f"task={job.last['id']}", "")
        for hidden in (beta.name, gamma.name, job.last["id"], "Their", "1 failed"):
            assert hidden not in page, path


def test_a_member_in_the_middle_gets_only_their_branch_and_cannot_stop(member, own, alpha, beta):
    first = delegate(alpha, beta)
    delegate(beta, alpha, first), delegate(beta, own, first)
    page = f"/jobs/{first['job_id']}"

    words = member.words(page)
    assert f"{beta.name} asked {own.name} just now, as part of another team's job" in words
    assert "Tasks 1 of 100" in words
    assert "1 task of a larger job" in member.words("/jobs")
    assert alpha.name not in words + member.words("/jobs")
    assert f"{page}/stop" not in member.get(page).text
    assert member.submit(f"{page}/stop").status_code == 403
    assert ok(alpha.get(page))["state"] == "running"


def test_stopping_asks_first_and_is_on_record(member, operator, job, gamma):
    assert "This cancels its 3 open tasks" in member.words(f"{job.page}/stop")

    assert member.submit(f"{job.page}/stop", reason="Wrong file").status_code == 302

    assert ok(gamma.get(f"/tasks/{job.last['id']}"))["state"] == "cancelled"
    assert f"{operator.name} stopped the job just now: Wrong file" in member.words(job.page)
    assert f"{job.page}/stop" not in member.get(job.page).text
    assert f"of job {job.id[:8]}: Wrong file" in member.words("/audit?action=job.stopped")


def test_a_spent_budget_is_named_and_needs_the_first_callers_operators_until_a_stop(
    instance, member, boss, job, own, gamma, receiver
):
    member.submit("/alerts", url=receiver.url)
    concern = f"A job of {own.name} has spent its budget of 3 levels"

    go_too_deep(job, gamma, own)
    alerts.queue_new()

    assert f"spent (max_depth). That is why {gamma.name} could not delegate" in boss.words(job.page)
    assert concern in member.words("/")
    queued = instance.column("SELECT data FROM webhooks_delivery WHERE event = 'alert'")
    assert ("budget", concern) in [(a["kind"], a["text"]) for d in queued for a in d["alerts"]]
    member.submit(f"{job.page}/stop")
    assert concern not in member.words("/")


def test_a_delegates_operators_hear_of_neither_the_budget_nor_the_brief_contract(
    member, own, alpha, beta
):
    first = delegate(alpha, beta, budget={"max_tokens": 10}, expires_in_seconds=60)
    task = delegate(beta, own, first, contract={"expires_in_hours": 0.1})
    act(own, task["id"], "progress", usage={"tokens": 11})

    assert "Nothing needs you" in member.words("/")
    assert f"A report by {own.name} reached it" in member.words(f"/jobs/{first['job_id']}")


def test_a_large_job_shows_its_trouble_and_leads_to_all_other_tasks(monkeypatch, boss, alpha, beta):
    monkeypatch.setattr(outlines, "MAX_TASKS", 4)
    first = delegate(alpha, beta)
    ids = [first["id"], *(delegate(beta, alpha, first)["id"] for _ in range(8))]
    act(alpha, ids[7], "end", state="failed")
    asked, page = ask_owner(alpha, ids[5]), f"/jobs/{first['job_id']}"

    shown = drawn(boss, f"{page}?task={ids[8]}")
    assert shown == [ids[0], ids[5], ids[7], ids[8]]
    assert "4 more (working)" in boss.words(f"{page}?task={ids[8]}")
    assert f'href="/approvals/{asked}"' in boss.get(page).text
    reached, links = [], [f"?start={ids[0]}"]
    while links:
        reached += drawn(boss, page + links[0])
        links = re.findall(r'href="([^"]*)">Later tasks', boss.get(page + links[0]).text)
    assert list(dict.fromkeys(reached)) == ids


@pytest.mark.parametrize("few_tasks", [2_000, 6])
def test_the_list_starts_with_what_needs_someone(monkeypatch, member, own, alpha, few_tasks):
    monkeypatch.setattr(listings, "FEW_TASKS", few_tasks)
    asking, running, ended, single = (delegate(alpha, own) for _ in range(4))
    ask_owner(own, asking["id"])
    delegate(own, alpha, running), delegate(own, alpha, ended)
    act(own, ended["id"], "end", state="failed")

    def listed(path):
        return re.findall(r'href="/jobs/([\w-]+)"', member.get(path).text)

    assert listed("/jobs") == [each["job_id"] for each in (asking, running, ended)]
    assert listed("/jobs?show=all") == [each["job_id"] for each in (asking, single, running, ended)]


def test_a_timeline_links_both_ways_and_leads_to_the_open_contract(member, own, beta):
    first = own.agree(beta, title="Plans", expires_in_hours=0.5)
    assert "Continued by" not in member.poll(f"/contracts/{first}/news").text

    second = ok(beta.post("/contracts", {"continues": first, "expires_in_hours": 5}))["id"]

    assert (
        f'href="/contracts/{second}">Continued by' in member.poll(f"/contracts/{first}/news").text
    )
    assert f'href="/contracts/{first}#end">Continues' in member.get(f"/contracts/{second}").text
    assert "about to expire" in member.words("/")
    ok(own.act("accept", second))
    assert "about to expire" not in member.words("/")
    third = ok(beta.post("/contracts", {"continues": second}))["id"]
    assert "Any other open contract" in member.get(f"/contracts/{first}/close").text
    ok(own.act("close", first))
    assert f"/contracts/{third}/close" in member.get(f"/contracts/{first}").text
