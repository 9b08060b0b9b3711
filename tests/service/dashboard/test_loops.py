import re
from itertools import cycle

import pytest

from core.scopes import system_scope
from oversight.loops import decisions, scanning
from oversight.models import Loop
from tests.support.bridge.caller import Caller, reply
from tests.support.dashboard.tasks import act, open_task
from tests.support.peer import ok


class Ring:
    """Stock A2A clients that each pass the request on, and name no parent."""

    def __init__(self, *agents):
        pairs = zip(agents, (*agents[1:], agents[0]), strict=True)
        self._steps = cycle([(Caller(a, b), b, a.agree(b)) for a, b in pairs])
        self.asked = []

    def go_on(self, count):
        for _ in range(count):
            caller, agent, contract = next(self._steps)
            self.asked.append((agent, caller.ask(contextId=contract)))

    def states(self):
        return [ok(agent.get(f"/tasks/{task['id']}"))["state"] for agent, task in self.asked]


@pytest.fixture(autouse=True)
def _quick_and_forgotten_afterwards(monkeypatch):
    monkeypatch.setattr(decisions, "QUIET_SECONDS", 0)
    yield
    with system_scope():
        Loop.objects.all().delete()


def loops(browser):
    scanning.scan()
    return sorted(set(re.findall(r'href="(/loops/[\w-]+)"', browser.get("/").text)))


def test_a_ring_shows_after_three_rounds_and_names_only_the_members_peers(
    member, boss, own, alpha, beta, gamma
):
    ring = Ring(own, alpha, beta, gamma)
    ring.go_on(11)
    assert loops(member) == []

    ring.go_on(1)

    (page,) = loops(member)
    named = f"{own.name} → {alpha.name} → another agent → {gamma.name} → {own.name}"
    assert f"A possible loop: tasks went 3 times round {named}" in member.words("/")
    assert "Open tasks 6" in member.words(page)
    assert "Between other teams' agents, 6 more are open" in member.words(page)
    assert beta.name not in member.get("/").text + member.get(page).text
    assert beta.name in boss.words(page)


def test_cancelling_follows_a_running_loop_and_spares_other_work(
    settings, member, own, alpha, beta
):
    other = open_task(alpha, own, alpha.agree(own))
    ring = Ring(own, alpha, beta)
    ring.go_on(9)
    (page,) = loops(member)
    ring.go_on(1)

    member.submit(f"{page}/cancel", keep=ring.asked[0][1]["id"])
    ring.go_on(2)
    decisions.keep_cancelling()

    assert (
        ring.states()
        == ["working", "working", "cancelled"] + ["cancelled", "working", "cancelled"] * 3
    )
    assert ok(own.get(f"/tasks/{other}"))["state"] == "working"
    assert loops(member) == []

    settings.A2A_LOOP_CANCEL_SECONDS = 0
    member.submit(f"{page}/cancel")
    ring.go_on(9)
    decisions.keep_cancelling()
    assert set(ring.states()[-9:]) == {"working"}
    assert loops(member) == [page]


def test_cancelling_catches_the_task_that_a_quick_agent_opens_meanwhile(
    monkeypatch, boss, member, own, alpha, beta
):
    ring = Ring(own, alpha, beta)
    ring.go_on(9)
    (page,), cancel_open = loops(member), decisions._cancel_open

    def outrun(*arguments):
        number = cancel_open(*arguments)
        ring.go_on(len(ring.asked) < 11)
        return number

    monkeypatch.setattr(decisions, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(decisions, "MAX_CATCH_SECONDS", 60)
    monkeypatch.setattr(decisions, "_cancel_open", outrun)
    boss.submit(f"{page}/cancel")

    assert ring.states() == ["cancelled"] * 11


def test_a_dismissal_holds_for_one_team_and_an_admin_cancels_all(member, boss, own, alpha, beta):
    ring = Ring(own, alpha, beta)
    ring.go_on(9)
    (page,) = loops(member)

    member.submit(f"{page}/dismiss")
    ring.go_on(9)

    assert (loops(member), page in loops(boss)) == ([], True)
    assert set(ring.states()) == {"working"}
    boss.submit(f"{page}/cancel")
    assert set(ring.states()) == {"cancelled"}
    assert page not in loops(boss)


@pytest.mark.parametrize("is_both_ways", [False, True])
def test_two_busy_agents_are_no_loop(settings, member, own, alpha, is_both_ways):
    settings.A2A_LOOP_GAP_SECONDS = 0
    contract, queue = own.agree(alpha, max_turns=100), []
    for caller, agent in [(own, alpha), (alpha, own) if is_both_ways else (own, alpha)] * 7:
        queue.append((agent, open_task(caller, agent, contract)))
        if len(queue) > 3:
            act(*queue.pop(0), "end", state="completed")

    assert loops(member) == []


def test_a_loop_of_two_is_withdrawn_if_its_tasks_turn_out_not_to_wait(settings, member, own, alpha):
    settings.A2A_LOOP_GAP_SECONDS = 0
    ring = Ring(own, alpha)
    ring.go_on(6)
    assert len(loops(member)) == 1

    for agent, task in ring.asked[:2]:
        reply(agent, task)

    assert loops(member) == []
