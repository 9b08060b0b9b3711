"""An invitation's team, and the one-time links in a browser that is signed in."""

import pytest

from access.operators import accounts, invitations, sign_ins, teams
from tests.support.browser import PASSWORD, link_in
from tests.support.instance import unique


def choose(browser, link, name, **fields):
    return browser.submit(link, username=name, password=PASSWORD, password_again=PASSWORD, **fields)


def invite(boss, **fields):
    return boss.submit("/people/invite", role="member", **fields)


def team_names(shell):
    return [each.name for each in teams.listing(shell)]


@pytest.mark.parametrize("end", ["withdrawn", "expired"])
def test_an_invitation_that_is_not_accepted_leaves_no_team(instance, shell, boss, end):
    name = unique("team")
    invite(boss, new_team=name)
    (found,) = [each for each in invitations.listing(shell) if each.new_team == name]
    assert name in boss.words("/people")

    if end == "withdrawn":
        boss.submit(f"/invitations/{found.id}/withdraw")
    else:
        instance.sql("UPDATE access_invitation SET expires_at = now() WHERE id = %s", found.id)

    assert name not in team_names(shell)
    assert name not in boss.words("/people/invite")
    assert invite(boss, new_team=name).status_code == 200


def test_two_invitations_share_a_new_team_only_if_it_is_chosen(shell, boss, browser):
    name = unique("team")
    first = link_in(invite(boss, new_team=name.upper()))
    assert invite(boss, new_team=name).status_code == 409
    assert f"{name}: new" in boss.words("/people/invite")
    second = link_in(invite(boss, team=name))

    for link in (first, second):
        assert f"the team {name}" in browser.words(link)
        choose(browser, link, unique("op"))
        assert f"a member of {name}" in browser.words("/account")
        browser.submit("/sign-out")

    assert team_names(shell).count(name) == 1


def test_a_failed_acceptance_adds_no_team(shell, boss, admin, browser):
    link = link_in(invite(boss, new_team=(name := unique("team"))))

    assert choose(browser, link, admin.name).status_code == 409

    assert name not in team_names(shell)


def test_a_typed_and_a_chosen_team_are_refused_together_and_both_are_kept(shell, boss, team):
    name, before = unique("team"), len(invitations.listing(shell))

    page = invite(boss, new_team=name, team=team)

    assert (page.status_code, "Keep only one" in page.text) == (400, True)
    assert f'value="{name}"' in page.text
    assert f'value="{team}" selected' in page.text
    assert len(invitations.listing(shell)) == before
    assert invite(boss, new_team=team).status_code == 409


@pytest.fixture(params=["invitation", "setup", "sign-in"])
def link(request, shell, admin, team, new_operator, monkeypatch):
    if request.param == "invitation":
        return invitations.issue(shell, is_admin=False, team_name=team).url
    if request.param == "sign-in":
        return sign_ins.issue_link(shell, new_operator().name).url
    with monkeypatch.context() as patched:
        patched.setattr(accounts, "has_admin", lambda: False)
        return accounts.issue_setup_link().url


def test_a_link_asks_before_it_swaps_accounts(instance, member, operator, link):
    assert f"You are signed in as {operator.name}." in member.words(link)
    assert "data-auto-submit" not in member.get(link).text

    assert choose(member, link, unique("op")).status_code == 409
    assert f"You are {operator.name}" in member.words("/account")

    assert choose(member, link, unique("op"), replaces=operator.name).status_code == 302
    assert f"You are {operator.name}" not in member.words("/account")
    assert instance.sql("SELECT id FROM access_signin WHERE operator_id = %s", operator.id) == []


def test_a_link_for_whoever_is_signed_in_asks_nothing(shell, member, operator):
    link = sign_ins.issue_link(shell, operator.name).url

    assert "data-auto-submit" in member.get(link).text
    assert member.submit(link).status_code == 302
    assert member.is_signed_in
