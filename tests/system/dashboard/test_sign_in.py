from functools import partial

from django.conf import settings

from tests.support.browser import PASSWORD, Browser, link_in
from tests.support.instance import eventually, unique
from tests.support.races import at_once


def test_wrong_passwords_are_limited_for_each_address(instance, browser, admin):
    for _ in range(settings.A2A_WRONG_PASSWORDS - 1):
        assert browser.sign_in(admin.name, "a guess").status_code == 403

    eventually(lambda: browser.sign_in(admin.name, "a guess").status_code == 429)

    assert int(browser.sign_in(admin.name).headers["Retry-After"]) > 0
    with Browser(instance.url) as elsewhere:
        assert elsewhere.sign_in(admin.name).status_code == 302


def test_a_new_password_needs_the_old_one_and_ends_other_sign_ins(new_operator, signed_in, browser):
    operator = new_operator()
    here, elsewhere = signed_in(operator), signed_in(operator)
    new = {"new_password": "a longer phrase", "new_password_again": "a longer phrase"}

    assert here.submit("/account/password", password="a guess", **new).status_code == 403
    assert here.submit("/account/password", password=PASSWORD, **new).status_code == 302

    assert (here.is_signed_in, elsewhere.is_signed_in) == (True, False)
    assert browser.sign_in(operator.name).status_code == 403
    assert browser.sign_in(operator.name, "a longer phrase").status_code == 302


def choose(browser, link, name):
    return browser.submit(link, username=name, password=PASSWORD, password_again=PASSWORD)


def test_an_invitation_makes_one_member_of_its_team(instance, boss, browser, admin):
    team = unique("team")
    assert boss.submit("/people/invite", role="member").status_code == 400
    link = link_in(boss.submit("/people/invite", role="member", new_team=team, note="Night shift"))
    assert "Night shift" in boss.words("/people")

    taken = choose(browser, link, admin.name)
    assert (taken.status_code, f'value="{admin.name}"' in taken.text) == (409, True)
    racers = [Browser(instance.url) for _ in range(3)]
    answers = at_once(*[partial(choose, each, link, unique("op")) for each in racers])

    assert sorted(answer.status_code for answer in answers) == [302, 404, 404]
    (winner,) = [each for each in racers if each.is_signed_in]
    assert f"a member of {team}" in winner.words("/account")
    assert winner.get("/people").status_code == 403


def test_the_shell_makes_links_that_work_once(instance, browser, new_operator):
    sign_in = instance.json_of("operator", "link", new_operator().name)["url"]
    invitation = instance.json_of("operator", "invite", "--admin")["url"]

    with Browser(instance.url) as holder:
        holder.cookies["a2a_sign_in"] = sign_in.partition("token=")[2]
        assert not holder.is_signed_in
    assert (browser.get(sign_in).status_code, browser.is_signed_in) == (200, False)
    assert [browser.submit(sign_in).status_code for _ in range(2)] == [302, 404]
    assert browser.is_signed_in
    browser.submit("/sign-out")
    choose(browser, invitation, unique("op"))
    assert "an admin" in browser.words("/account")
