"""Pauses, suspensions and an admin's holds, and which of them each way to resume lifts."""

from access import agents
from contracts import agent_status
from tests.support.peer import ok


def statuses(shell, *peers):
    return [agents.get(shell, each.name).status for each in peers]


def events(agent):
    names = [each["event"] for each in ok(agent.get("/events"))["data"]]
    return [name for name in names if name.startswith("agent.")]


def test_an_admin_holds_an_agent_that_its_member_paused(boss, admin, member, shell, own, beta):
    own.agree(beta)
    page = f"/agents/{own.name}"
    member.submit("/my-agents/pause")
    left_open = member.version_on("/my-agents/resume")
    assert "only an admin can" in boss.words(f"{page}/suspend")

    assert boss.submit(f"{page}/suspend", reason="Under review").status_code == 302

    assert f"{admin.name} suspended it: Under review" in member.words(page)
    assert "Held by an admin" in member.words("/agents")
    assert f"{page}/suspend" not in member.get(page).text + boss.get(page).text
    assert member.submit(f"{page}/resume").status_code == 403
    assert member.submit(f"{page}/suspend").status_code == 409
    member.submit("/my-agents/resume", version=left_open)
    assert statuses(shell, own) == ["suspended"]
    assert "stays stopped" in boss.words(f"{page}/resume")
    boss.submit(f"{page}/resume")
    assert statuses(shell, own) == ["suspended"]
    assert "paused it with all their agents" in member.words(page)
    member.submit("/my-agents/resume")
    assert events(beta) == ["agent.suspended", "agent.resumed"]


def test_the_shell_holds_an_agent_that_its_member_suspended(member, shell, own):
    member.submit(f"/agents/{own.name}/suspend")

    agent_status.suspend(shell, own.name)

    assert member.submit(f"/agents/{own.name}/resume").status_code == 403


def test_resuming_all_lifts_only_the_pause(member, shell, new_agent, team, own):
    before, during = new_agent("before", team=team), new_agent("during", team=team)
    member.submit(f"/agents/{before.name}/suspend", reason="It loops")
    assert "/my-agents/resume" not in member.get("/agents").text
    member.submit("/my-agents/pause")
    member.submit(f"/agents/{during.name}/suspend", reason="It leaks")
    assert f"not resumed: {before.name}, {during.name}." in member.words("/my-agents/resume")

    member.submit("/my-agents/resume")

    assert statuses(shell, own, before, during) == ["active", "suspended", "suspended"]
    assert "It loops" in member.words(f"/agents/{before.name}")
    assert "Nothing to resume" in member.words("/my-agents/resume")


def test_an_admins_resuming_all_lifts_no_hold_of_one_agent(
    signed_in, new_operator, member, shell, new_agent, team, own
):
    chief, held = signed_in(new_operator(is_admin=True, team=team)), new_agent(team=team)
    chief.submit(f"/agents/{held.name}/suspend")
    chief.submit("/my-agents/pause")
    member.submit("/my-agents/resume")
    assert member.submit(f"/agents/{own.name}/suspend").status_code == 409
    assert statuses(shell, own, held) == ["suspended", "suspended"]

    chief.submit("/my-agents/resume")

    assert statuses(shell, own, held) == ["active", "suspended"]


def test_a_pause_tells_each_agents_own_parties(member, new_agent, team, own, alpha, beta):
    second = new_agent(team=team)
    own.agree(alpha), second.agree(beta)

    member.submit("/my-agents/pause")

    told = [ok(each.get("/events"))["data"][-1]["data"]["agent"] for each in (alpha, beta)]
    assert told == [own.name, second.name]
    assert [events(each) for each in (own, second, alpha, beta)] == [["agent.suspended"]] * 4
    assert "Nothing to pause" in member.words("/my-agents/pause")
