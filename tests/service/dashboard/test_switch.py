import re

import pytest

from contracts import agent_status
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.browser import PASSWORD
from tests.support.peer import code


def test_an_admin_turns_the_switch_on_and_with_their_password_off(
    instance, frozen, browser, admin, alpha, beta
):
    contract = alpha.agree(beta)
    browser.sign_in(admin.name)
    assert re.search(r"closes [\d,]+ open contract", browser.get("/kill-switch").text)

    assert "Give a reason" in browser.submit("/kill-switch/on", reason=" ").text
    browser.submit("/kill-switch/on", reason="<script>alert(1)</script>")
    page = browser.get("/")
    assert "&lt;script&gt;" in page.text
    assert "<script>" not in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert alpha.contract(contract)["status"] == "closed"

    assert browser.submit("/kill-switch/off", password="a guess").status_code == 403
    assert code(alpha.try_propose(beta)) == (503, "SYSTEM_FROZEN")
    browser.submit("/kill-switch/off", password=PASSWORD)
    assert alpha.try_propose(beta).status_code == 201
    assert instance.event_names(alpha)[-1] == "system.resumed"
    actions = [entry["action"] for entry in instance.audit("actor_id", admin.id)]
    assert actions[-1] == "system.resumed"
    assert "system.frozen" in actions


def test_a_form_that_was_left_open_does_not_lift_a_later_freeze(frozen, boss, alpha, beta):
    frozen()
    left_open = boss.version_on("/kill-switch")
    boss.submit("/kill-switch/off", password=PASSWORD)
    boss.submit("/kill-switch/on", reason="A second incident")

    for version, password in [(left_open, "mistyped"), (left_open, PASSWORD), ("", PASSWORD)]:
        page = boss.submit("/kill-switch/off", password=password, version=version)
        assert (page.status_code, "A second incident" in page.text) == (409, True)

    assert code(alpha.try_propose(beta)) == (503, "SYSTEM_FROZEN")


def test_a_later_suspension_is_not_lifted_unseen(operator, new_agent, team, own):
    person = Actor(Kind.OPERATOR, operator.name, operator.id)

    def pause():
        agent_status.pause_own(person)
        return agent_status.describe(person, agent_status.paused(person)).version

    first, other = pause(), new_agent(team=team)
    second = pause()

    with pytest.raises(Refusal, match=f"{other.name} was suspended"):
        agent_status.resume_own(person, version=first)
    assert len(agent_status.resume_own(person, version=second)) == 2

    third = agent_status.suspend(person, own.name).version
    with pytest.raises(Refusal, match=f"{own.name} was suspended"):
        agent_status.resume(person, own.name, version=first)
    assert agent_status.resume(person, own.name, version=third).status == "active"


def test_a_member_has_no_hand_on_the_switch(frozen, browser, new_operator, alpha, beta):
    browser.sign_in(new_operator().name)
    alpha.propose(beta)

    page = browser.get("/").text
    assert "/kill-switch" not in page
    assert alpha.name not in page
    assert browser.submit("/kill-switch/on", reason="x").status_code == 403
    assert alpha.try_propose(beta).status_code == 201
    frozen()
    assert browser.submit("/kill-switch/off", password=PASSWORD).status_code == 403
    assert code(alpha.try_propose(beta)) == (503, "SYSTEM_FROZEN")


def test_another_site_cannot_send_the_form(frozen, browser, admin, alpha, beta):
    browser.sign_in(admin.name)

    assert browser.post("/kill-switch/on", data={"reason": "x"}).status_code == 403
    assert "Stop every agent?" in browser.words("/kill-switch/on?reason=x")
    assert alpha.try_propose(beta).status_code == 201


def test_a_form_sent_after_its_sign_in_ended_says_that_nothing_was_changed(
    instance, boss, admin, alpha, beta
):
    boss.headers["Referer"] = f"{instance.url}/kill-switch"
    instance.sql("UPDATE access_signin SET expires_at = now() WHERE operator_id = %s", admin.id)
    assert "You are signed out" in boss.poll("/pulse").text

    sign_in = boss.submit("/kill-switch/on", reason="Too late").headers["Location"]

    assert "nothing was changed" in boss.words(sign_in)
    back = boss.submit(sign_in, username=admin.name, password=PASSWORD)
    assert back.headers["Location"] == "/kill-switch"
    assert alpha.try_propose(beta).status_code == 201
