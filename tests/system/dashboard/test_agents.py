import re
from functools import partial

from tests.support.browser import link_in
from tests.support.dashboard.joining import join
from tests.support.instance import eventually, unique
from tests.support.peer import Peer, code, ok
from tests.support.races import at_once
from tests.support.receiver import answer


def test_a_join_link_gives_one_key_to_one_of_those_who_race_for_it(instance, member, browser):
    name = unique("friend")
    link = link_in(member.submit("/new-agent", name=name, handover="link"))
    assert "a2a join" in browser.words(link)  # and looking has not spent it

    answers = at_once(*[partial(join, instance, link)] * 8)

    assert sorted(each.status_code for each in answers) == [200] + [404] * 7
    (key,) = [each.json() for each in answers if each.is_success]
    assert key.pop("ended")["keys"] == []
    assert ok(Peer(instance.url, **key).get("/me"))["name"] == name
    assert browser.get(link).status_code == 404
    assert link.partition("=")[2] not in instance.logs()


def test_a_join_link_replaces_a_lost_secret_when_it_is_used(instance, own, frozen, member):
    older = link_in(member.submit(f"/agents/{own.name}/link"))
    link = instance.json_of("agent", "invite", own.name)["url"]
    assert own.get("/me").status_code == 200

    assert join(instance, older).status_code == 404
    renewed = own.with_key(ok(join(instance, link)))

    assert code(own.get("/me")) == (401, "KEY_DEACTIVATED")
    assert renewed.get("/me").status_code == 200
    later = link_in(member.submit(f"/agents/{own.name}/link"))
    frozen()
    assert code(join(instance, later)) == (503, "SYSTEM_FROZEN")
    assert member.get(later).status_code == 200


def test_a_webhook_shows_its_attempts_and_is_tested_replayed_and_removed(
    member, own, beta, receiver
):
    receiver.behave = answer(410, b"moved away")
    hook = ok(own.post("/agents/me/webhook", {"url": receiver.url, "events": ["invitation"]}))["id"]
    page = f"/agents/{own.name}/webhooks/{hook}"
    beta.propose(own)
    eventually(lambda: "Switched off" in member.words(page))
    assert "Answered 410" in member.words(page)
    assert "moved away" in member.words(page)
    assert "was switched off" in member.words("/")

    receiver.behave = answer(200)
    member.submit(f"{page}/on")
    member.submit(re.search(r'action="([^"]+/replay)"', member.get(page).text)[1])
    eventually(lambda: "Delivered" in member.words(page))
    member.submit(f"{page}/test")
    assert member.submit(f"{page}/replay", since="yesterday").status_code == 400
    member.submit(f"{page}/replay", since="2020-01-01T00:00")
    eventually(lambda: sorted(receiver.events()) == ["invitation"] * 3 + ["test"])
    eventually(lambda: "Answered 200" in member.words(f"/agents/{own.name}"))

    member.submit(f"{page}/remove")
    assert ok(own.get("/agents/me/webhook"))["data"] == []
