"""The list of agents, and what it and an agent's page say of last use and capacity."""

import re

import pytest

from a2a.dashboard.views import agents as views
from access import agents
from access.credentials import last_use
from contracts import agent_status, capacity
from core.scopes import system_scope
from oversight import agent_summaries
from tests.support.bridge.caller import Caller, reply
from tests.support.peer import ok


def listed(browser, **query):
    page = browser.get("/agents", params=query)
    assert page.status_code == 200
    return re.findall(r'class="title whole" href="/agents/(\w+)-', page.text)


def test_the_list_is_paged_with_trouble_first(monkeypatch, member, shell, new_agent, team):
    monkeypatch.setattr(views, "PER_PAGE", 2)
    a, _, _, d, e = (new_agent(stem, team=team) for stem in "abcde")
    agent_status.retire(shell, a.name)
    agent_status.suspend(shell, d.name)

    assert [listed(member, page=n) for n in (1, 2, 3)] == [["d", "b"], ["c", "e"], ["a"]]
    assert "Previous Page 2 of 3 · 5 agents Next" in member.words("/agents?page=2")
    assert [listed(member, page=n) for n in (99, 0, "x")] == [["a"], ["d", "b"], ["d", "b"]]
    flagged = {agents.get(shell, e.name).id}
    found = agent_summaries.listing(shell, flagged, views.Paging(1, 2), team).data
    assert [(each.agent.name, each.is_flagged) for each in found] == [
        (e.name, True),
        (d.name, False),
    ]


def test_every_word_is_looked_for_in_the_members_own_agents(
    instance, member, shell, new_agent, team
):
    ledger, _ = new_agent("ledger", team=team), new_agent("mailer", team=team)
    new_agent("ledger")
    rename = "UPDATE access_agent SET display_name = 'Überweisung' WHERE name = %s"
    instance.sql(rename, ledger.name)
    agent_status.suspend(shell, ledger.name)

    for text in ("LEDG", "überweisung", "uberw  edger", f"{team} ledger"):
        assert listed(member, q=text) == ["ledger"], text
    assert listed(member, status="active") == ["mailer"]
    for text in ("%", "_", "ledger mailer", "\\", "'\"\0🙂", " ".join(map(str, range(1000, 1200)))):
        assert listed(member, q=text) == [], text
    assert "No agent matches" in member.words("/agents?q=nobody")


def test_an_agent_that_works_only_by_token_is_seen(instance, member, own, beta):
    token = re.search(r"A2A_TOKEN=([\w-]+)", member.submit(f"/agents/{own.name}/tokens/new").text)
    assert "Never seen" in member.words("/agents")

    headers = {"Authorization": f"Bearer {token[1]}"}
    assert member.get(f"/a2a/{beta.name}/tasks", headers=headers).status_code == 200

    for _ in ("noted in Redis", "saved"):
        assert "Never seen" not in member.words("/agents")
        assert "It last made a request just now" in member.words(f"/agents/{own.name}")
        last_use.save()
    instance.sql("UPDATE access_token SET revoked_at = '2020-01-01' WHERE agent_id = %s", own.id)
    assert "Never seen" not in member.words("/agents")


@pytest.mark.parametrize("is_idle", [True, False])
def test_an_agent_is_full_only_if_no_idle_contract_would_make_room(
    member, shell, new_agent, team, alpha, beta, is_idle
):
    agent = new_agent(team=team, max_contracts=2)
    agent.agree(beta)
    task = Caller(alpha, agent).ask()
    ok(agent.act("accept", task["contextId"]))
    if is_idle:
        reply(agent, task, "Done")

    words = member.words(f"/agents/{agent.name}")
    with system_scope():
        assert bool(capacity.full([agents.get(shell, agent.name)])) != is_idle
    assert ("Open contracts 1 of 2 1 more is idle" in words) == is_idle
    assert ("Open contracts 2 of 2: full" in words) != is_idle
    assert "2 open contracts" in member.words("/agents")
    assert ok(agent.get("/me"))["limits"]["contracts"]["remaining"] == int(is_idle)
    assert agent.try_propose(beta).is_success == is_idle
