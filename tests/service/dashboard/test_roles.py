"""Changing a person's role and teams, on the page and in the shell."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from click.testing import CliRunner
from django.db import connection

from a2a.server.commands.operators import operator as operator_command
from access.credentials import validity
from access.operators import accounts, roles, sign_ins, teams
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.browser import link_in
from tests.support.instance import eventually, unique
from tests.support.races import holding


def save(browser, person, **fields):
    path = f"/people/{person.name}/change"
    return browser.submit(path, **{"version": browser.version_on(path), "role": "member"} | fields)


def as_actor(operator):
    return Actor(Kind.OPERATOR, operator.name, operator.id, is_admin=operator.is_admin)


def rights(shell, person):
    found = accounts.get(shell, person.name)
    return found.is_admin, {team.name for team in found.teams.all()}


@pytest.fixture
def other_team(shell):
    return teams.add(shell, unique("team")).name


@pytest.fixture
def only_admins(instance, new_operator):
    """Gives a function that makes the instance's only admins, until the test ends."""
    others = instance.column("SELECT id FROM access_operator WHERE is_admin")
    set_role = "UPDATE access_operator SET is_admin = %s WHERE id = ANY (%s)"
    instance.sql(set_role, False, others)
    yield lambda count: [new_operator(is_admin=True) for _ in range(count)]
    instance.sql(set_role, True, others)


def test_a_change_is_on_record_and_holds_at_once_where_they_are_signed_in(
    instance, boss, admin, member, operator, team, other_team, own, new_agent
):
    theirs, typed = new_agent(team=other_team), unique("team")
    pages = [f"/agents/{own.name}", f"/agents/{theirs.name}", "/people"]

    save(boss, operator, teams=[other_team], new_team=typed)
    assert [member.get(each).status_code for each in pages] == [404, 200, 403]
    assert typed in member.words("/account")
    save(boss, operator, role="admin", teams=[other_team, typed])
    assert [member.get(each).status_code for each in pages] == [200, 200, 200]

    recorded = [(e["action"], e["details"]) for e in instance.audit("actor_id", admin.id)][-5:]
    assert sorted(recorded, key=str) == sorted(
        [
            ("team.added", {"team": typed}),
            ("team.joined", {"team": typed, "operator": operator.name}),
            ("team.joined", {"team": other_team, "operator": operator.name}),
            ("team.left", {"team": team, "operator": operator.name}),
            ("operator.role_changed", {"operator": operator.name, "is_admin": True}),
        ],
        key=str,
    )


def test_a_stale_form_changes_nothing_and_starts_again_from_how_things_stand(
    shell, boss, operator, team, other_team
):
    seen = boss.version_on(f"/people/{operator.name}/change")
    roles.change(shell, operator.name, join=[other_team], leave=[team])

    page = save(boss, operator, version=seen, role="admin", teams=[team])

    assert page.status_code == 409
    assert re.findall(r'value="([^"]+)" checked', page.text) == ["member", other_team]
    assert rights(shell, operator) == (False, {other_team})


@pytest.mark.parametrize(
    "fault", [{"role": "owner"}, {"teams": ["none-such"]}, {"teams": ["\0"]}, {"new_team": "a b"}]
)
def test_a_faulty_form_changes_nothing(shell, boss, operator, team, fault):
    assert save(boss, operator, **{"role": "admin"} | fault).status_code in (400, 404)
    assert rights(shell, operator) == (False, {team})


def test_a_member_cannot_change_themselves(shell, member, operator, team):
    answer = save(member, operator, role="admin", version=f"member {team}")

    assert (answer.status_code, rights(shell, operator)) == (403, (False, {team}))


def test_losing_a_right_ends_their_links_and_downloads_for_good_but_not_their_sign_in(
    shell, admin, new_operator, signed_in, browser, team, own, alpha
):
    leaver = new_operator(is_admin=True, team=team)
    theirs = signed_in(leaver)
    invitation = link_in(theirs.submit("/people/invite", role="admin"))
    joins = [link_in(theirs.submit(f"/agents/{each.name}/link")) for each in (own, alpha)]
    (downloading,) = [each.id for each in sign_ins.of_operator(as_actor(leaver))]

    assert save(theirs, leaver, teams=[team]).headers["Location"] == "/account"
    roles.change(shell, leaver.name, is_admin=True)

    assert [browser.get(each).status_code for each in (invitation, *joins)] == [404, 200, 404]
    assert validity.revoked([downloading]) == {downloading}
    assert theirs.is_signed_in


def test_the_only_admin_stays_one(shell, only_admins, signed_in):
    last, disabled = only_admins(2)
    accounts.set_active(shell, disabled.name, is_active=False)
    theirs = signed_in(last)

    assert "Not for the only admin" in theirs.words(f"/people/{last.name}/change")
    assert save(theirs, last).status_code == 409
    with pytest.raises(Refusal, match="the only admin"):
        roles.change(shell, last.name, is_admin=False)
    assert not roles.change(shell, disabled.name, is_admin=False).is_admin


DEMOTE = partial(roles.change, is_admin=False)
DISABLE = partial(accounts.set_active, is_active=False)


@pytest.mark.parametrize(
    ("removals", "whom"),
    [
        ((DEMOTE, DEMOTE), "themselves"),
        ((DEMOTE, DEMOTE), "each other"),
        ((DEMOTE, DISABLE), "each other"),
        ((DISABLE, DISABLE), "each other"),
    ],
)
def test_two_admins_who_race_leave_one(instance, only_admins, removals, whom):
    pair = only_admins(2)
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    def attempt(remove, by, target):
        try:
            remove(as_actor(by), target.name)
        except Refusal:
            return "refused"
        finally:
            connection.close()
        return "done"

    # Neither can record its change, and so commit, before both are under way.
    with ThreadPoolExecutor(2) as threads:
        with holding(instance, "LOCK audit_entry IN SHARE MODE"):
            outcomes = threads.map(
                attempt, removals, pair, pair[:: 1 if whom == "themselves" else -1]
            )
            eventually(lambda: instance.column(waiting)[0] >= 2)

        assert sorted(outcomes) == ["done", "refused"]
    assert accounts.has_admin()


def test_the_command_changes_all_that_it_is_given_or_nothing(shell, operator, team, other_team):
    def run(*options):
        return CliRunner().invoke(operator_command, ["change", operator.name, *options])

    assert [run(*each).exit_code for each in ([], ["--admin", "--member"])] == [2, 2]
    assert "no team 'none-such'" in str(run("--admin", "--leave", "none-such").exception)
    assert "both join and leave" in str(run("--join", team, "--leave", team.upper()).exception)
    assert rights(shell, operator) == (False, {team})

    said = run("--admin", "--join", other_team, "--leave", team).output

    assert said == f"{operator.name} is an admin, in {other_team}.\n"
    assert "sees no agents" in run("--member", "--leave", other_team).output


def test_disabling_opens_only_where_it_can_be_done_and_undoes_no_later_enabling(
    shell, boss, admin, operator
):
    path = f"/people/{operator.name}/disable"
    seen = boss.version_on(path)
    accounts.set_active(shell, operator.name, is_active=False)
    assert boss.get(path).status_code == 409
    assert boss.get(f"/people/{admin.name}/disable").status_code == 403
    accounts.set_active(shell, operator.name, is_active=True)

    assert boss.submit(path, version=seen).status_code == 409
    assert accounts.get(shell, operator.name).is_active


def test_enabling_twice_signs_nobody_out(shell, boss, operator, signed_in):
    accounts.set_active(shell, operator.name, is_active=False)
    seen = boss.version_on("/people")
    accounts.set_active(shell, operator.name, is_active=True)
    theirs = signed_in(operator)

    boss.submit(f"/people/{operator.name}/enable", version=seen)

    assert theirs.is_signed_in


def test_ending_a_sign_in_that_is_not_listed_any_more_does_not_claim_to(member):
    assert member.submit(f"/account/sign-ins/{uuid.uuid4()}/end").status_code == 409
