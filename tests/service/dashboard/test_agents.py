import re

import pytest

from access.credentials import last_use
from tests.support.browser import link_in
from tests.support.dashboard.joining import join
from tests.support.instance import unique
from tests.support.peer import Peer, code, ok


def key_in(page, instance, name):
    key_id, secret = re.search(
        r"API_KEY=(\S+)\s+export A2A_SIGNING_SECRET=(\w+)", page.text
    ).groups()
    return Peer(instance.url, "", name, key_id, secret)


def test_a_member_registers_an_agent_for_their_team_and_sees_its_secret_once(
    instance, member, operator
):
    name = unique("new")

    mistaken = member.submit("/new-agent", name="no spaces!", description="Kept <as typed>")
    assert mistaken.status_code == 400
    assert 'value="no spaces!"' in mistaken.text
    assert "Kept &lt;as typed&gt;" in mistaken.text
    assert "The name must be" in mistaken.text
    assert member.submit("/new-agent", name=name, team="default").status_code == 403
    page = member.submit("/new-agent", name=f" {name.upper()} ")

    agent = key_in(page, instance, name)
    assert page.headers["Cache-Control"] == "no-store"
    assert ok(agent.get("/me"))["name"] == name
    assert agent.secret not in member.get(f"/agents/{name}").text
    done = [entry["action"] for entry in instance.audit("actor_name", operator.name)]
    assert done[-2:] == ["agent.registered", "key.issued"]


def test_a_join_link_ends_with_its_time_or_its_makers_rights(
    instance, member, operator, team, new_agent
):
    names = [new_agent(team=team).name for _ in range(4)]
    links = [link_in(member.submit(f"/agents/{name}/link")) for name in names]

    member.submit(f"/agents/{names[0]}/link/withdraw")
    member.submit(f"/agents/{names[1]}/retire")
    instance.sql(
        "UPDATE access_joinlink SET expires_at = now() FROM access_agent"
        " WHERE agent_id = id AND name = %s",
        names[2],
    )
    assert [member.get(link).status_code for link in links] == [404, 404, 404, 200]
    instance.sql("DELETE FROM access_membership WHERE operator_id = %s", operator.id)

    assert [join(instance, link).status_code for link in links] == [404] * 4


def test_keys_show_their_last_use_and_are_rotated_and_revoked(instance, member, own):
    page = f"/agents/{own.name}"
    assert "Never used" in member.words(page)
    ok(own.get("/me"))
    forger = own.with_key({"key_id": own.key_id, "signing_secret": "wrong"})
    forger.get("/me")

    assert f"Last used just now from {own.address}" in member.words(page)
    last_use.save()
    assert not instance.redis.hexists(last_use.HASH, own.key_id)
    assert f"from {own.address}" in member.words(page)

    newer = key_in(member.submit(f"{page}/keys/rotate"), instance, own.name)
    assert "Grace" in member.words(page)
    assert own.get("/me").status_code == 200
    member.submit(f"{page}/keys/{own.key_id}/revoke")
    assert (own.get("/me").status_code, newer.get("/me").status_code) == (401, 200)


@pytest.mark.parametrize("query", ["", "?alone"])
def test_the_page_lists_what_a_revocation_will_end_and_ends_that(member, own, receiver, query):
    url = f"{receiver.url}?<b>"
    ok(own.post("/agents/me/webhook", {"url": url}))
    token = ok(own.post("/agents/me/tokens", {}))
    made = own.with_key(ok(own.rotate()))
    path = f"/agents/{own.name}/keys/{own.key_id}/revoke{query}"

    listed = member.words(path)
    assert f"the token {token['id']}" in listed
    assert f"the webhook to {url}" in listed
    assert (f"the key {made.key_id}" in listed) == (not query)
    assert f"the key {made.key_id}" in member.words(f"/agents/{own.name}/link")
    member.submit(path)

    assert made.get("/me").is_success == bool(query)
    assert f"{own.key_id} is revoked, with all that it set up." in member.words(
        f"/agents/{own.name}"
    )


def test_an_admin_sets_limits_and_the_page_shows_their_use(boss, member, own, beta):
    path = f"/agents/{own.name}/limits"
    mistaken = boss.submit(path, messages_per_hour="lots", proposals_per_hour="7")
    assert (mistaken.status_code, 'value="lots"' in mistaken.text) == (400, True)
    assert member.submit(path, messages_per_hour="5").status_code == 403
    boss.submit(path, messages_per_hour=" 2 ", max_contracts="0", requests_per_minute="1,000")

    contract = own.agree(beta)
    assert [own.send(contract).status_code for _ in range(3)] == [201, 201, 429]

    words = member.words(f"/agents/{own.name}")
    assert "Requests a minute 4 of 1,000" in words
    assert "Messages an hour 2 of 2: full" in words
    assert "Open contracts 1 with no limit" in words
    assert "Change limits" not in words


def test_suspend_resume_and_retire(member, own, beta):
    contract, page = own.agree(beta), f"/agents/{own.name}"

    member.submit(f"{page}/suspend", reason="It loops")
    assert code(own.send(contract)) == (403, "AGENT_SUSPENDED")
    member.submit(f"{page}/resume")
    assert own.send(contract).status_code == 201
    member.submit(f"{page}/retire")

    assert beta.contract(contract)["status"] == "closed"
    assert "Retired for good" in member.words(page)
    assert member.submit(f"{page}/resume").status_code == 409


def test_only_an_admin_lifts_an_admins_suspension(boss, admin, member, own, beta):
    page = f"/agents/{own.name}"
    boss.submit(f"{page}/suspend", reason="Spam")

    assert f"{admin.name} suspended it: Spam" in member.words(page)
    assert f"{page}/resume" not in member.get(page).text
    assert member.submit(f"{page}/resume").status_code == 403
    member.submit("/my-agents/resume")
    assert own.try_propose(beta).status_code == 403
    boss.submit(f"{page}/resume")
    assert own.try_propose(beta).status_code == 201


def test_pausing_stops_all_of_ones_own_agents_and_no_others(member, new_agent, team, own, beta):
    second = new_agent(team=team)
    contract = own.agree(second, beta)
    assert f"{second.name}, {own.name}" in member.words("/my-agents/pause")

    member.submit("/my-agents/pause")
    assert [each.send(contract).status_code for each in (own, second, beta)] == [403, 403, 201]
    member.submit("/my-agents/resume")
    assert [each.send(contract).status_code for each in (own, second)] == [201, 201]
