"""The forms about an agent undo no later change, and open only for what can be done."""

import html
import re

import pytest

from access import agents
from access.credentials import keys, tokens
from tests.support.browser import link_in
from tests.support.peer import ok


def fields_in(page, action=""):
    """What a browser would send for the page's only form, or for the one with this action."""
    form = page.text.partition(f'{action}">' if action else "<main")[2].partition("</form>")[0]
    found = re.findall(r'<input(?![^>]*"radio")[^>]* name="(\w+)" value="([^"]*)"', form)
    return {name: html.unescape(value) for name, value in found}


def test_two_tabs_that_edit_the_same_limit(boss, shell, alpha):
    path = f"/agents/{alpha.name}/limits"
    first, second = (fields_in(boss.get(path)) for _ in range(2))
    boss.submit(path, **first | {"messages_per_hour": "5", "max_contracts": "3"})

    def saved():
        agent = agents.get(shell, alpha.name)
        return agent.messages_per_hour, agent.max_contracts, agent.proposals_per_hour

    refused = boss.submit(path, **second | {"messages_per_hour": "900", "proposals_per_hour": "7"})

    assert (refused.status_code, saved()) == (409, (5, 3, None))
    assert "Now 5" in refused.text
    again = fields_in(refused)
    assert (again["messages_per_hour"], again["max_contracts"]) == ("900", "3")
    assert (boss.submit(path, **again).status_code, saved()) == (302, (900, 3, 7))
    assert boss.submit(path, **again).status_code == 302  # The same value is no conflict.


def test_a_later_join_link_is_neither_replaced_nor_withdrawn(member, own):
    page = f"/agents/{own.name}"
    making = fields_in(member.get(f"{page}/link"))
    member.submit(f"{page}/link")
    withdrawing = fields_in(member.get(page), "/link/withdraw")
    later = link_in(member.submit(f"{page}/link", **fields_in(member.get(f"{page}/link"))))

    assert member.submit(f"{page}/link", **making).status_code == 409
    assert member.submit(f"{page}/link/withdraw", **withdrawing).status_code == 409
    assert member.get(later).status_code == 200
    member.submit(f"{page}/link/withdraw", **fields_in(member.get(page), "/link/withdraw"))
    assert member.get(later).status_code == 404


def test_a_card_that_was_hidden_again_is_not_shown(member, shell, own):
    page = f"/agents/{own.name}"
    member.submit(f"{page}/card/hide")
    showing = fields_in(member.get(page), "/card/show")
    for is_hidden in (False, True):
        ok(own.patch("/agents/me", {"hide_card": is_hidden}))

    assert member.submit(f"{page}/card/show", **showing).status_code == 409
    assert agents.get(shell, own.name).is_card_hidden
    member.submit(f"{page}/card/show", **fields_in(member.get(page), "/card/show"))
    assert not agents.get(shell, own.name).is_card_hidden


@pytest.mark.parametrize("action", ["remove", "secret"])
def test_a_webhook_that_was_changed_since_is_left_alone(member, own, receiver, action):
    hook = ok(own.post("/agents/me/webhook", {"url": receiver.url}))["id"]
    path = f"/agents/{own.name}/webhooks/{hook}/{action}"
    left_open = fields_in(member.get(path))
    ok(own.post(f"/agents/me/webhook/{hook}/rotate-secret", {}))

    refused = member.submit(path, **left_open)

    assert refused.status_code == 409
    assert member.submit(path, **fields_in(refused)).status_code < 400


def test_rotating_replaces_the_chosen_key_and_only_once(member, shell, own):
    path, second = f"/agents/{own.name}/keys/rotate", keys.issue(shell, own.name).key_id
    assert re.findall('name="key" value="([^"]*)"', member.get(path).text) == [second, own.key_id]
    assert " checked" not in member.get(path).text

    assert f"The old key, <code>{own.key_id}<" in member.submit(path, key=own.key_id).text
    repeat = member.submit(path, key=own.key_id)

    assert (repeat.status_code, "replaced already" in repeat.text) == (409, True)
    assert member.submit(path, key="another-agents-key").status_code == 404
    assert [key.status for key in keys.of_agent(shell, own.name)] == ["grace", "active", "active"]


def opens(browser, path):
    return 'method="post"' in browser.get(path).text


def test_no_form_opens_for_a_retired_agent(boss, own, receiver):
    page, token = f"/agents/{own.name}", ok(own.post("/agents/me/tokens", {}))["id"]
    hook = "webhooks/" + ok(own.post("/agents/me/webhook", {"url": receiver.url}))["id"]
    forms = ["limits", "suspend", "retire", "link", "keys/issue", "keys/rotate", "tokens/new"]
    forms += [f"keys/{own.key_id}/revoke", f"tokens/{token}/revoke"]
    forms += ["webhooks/new", f"{hook}/secret", f"{hook}/replay"]
    assert [form for form in forms if not opens(boss, f"{page}/{form}")] == []
    assert not opens(boss, f"{page}/resume")

    boss.submit(f"{page}/retire")

    assert [form for form in [*forms, "resume"] if opens(boss, f"{page}/{form}")] == []
    refused = boss.get(f"{page}/suspend")
    assert (refused.status_code, "is retired" in refused.text) == (409, True)
    assert f'href="{page}"' in refused.text


def test_a_revoked_key_has_a_form_only_while_it_has_left_something(member, own):
    page, made = f"/agents/{own.name}", ok(own.rotate())["key_id"]
    path = f"{page}/keys/{own.key_id}/revoke"
    member.submit(f"{path}?alone")

    assert not opens(member, f"{path}?alone")
    assert "was revoked already" in member.words(path)
    assert f"the key {made}" in member.words(path)
    member.submit(path)
    assert not opens(member, path)
    assert not opens(member, f"{page}/keys/rotate")


def test_no_form_opens_where_there_is_no_room_or_no_team(
    settings, monkeypatch, signed_in, new_operator, member, own, receiver
):
    settings.A2A_MAX_WEBHOOKS = 1
    monkeypatch.setattr(tokens, "MAX_TOKENS", 1)
    ok(own.post("/agents/me/webhook", {"url": receiver.url}))
    ok(own.post("/agents/me/tokens", {}))

    assert not opens(member, f"/agents/{own.name}/webhooks/new")
    assert not opens(member, f"/agents/{own.name}/tokens/new")
    assert opens(member, "/new-agent")
    assert not opens(signed_in(new_operator()), "/new-agent")
