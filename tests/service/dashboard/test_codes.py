"""The second step of signing in: what counts as a guess, and what the page says."""

import html
import re
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from django.conf import settings
from django_ratelimit import core

from tests.support.browser import PASSWORD, Browser, totp_code
from tests.support.dashboard.totp import enrol

CODE = "/sign-in/code"


@pytest.fixture(autouse=True)
def _one_window(monkeypatch):
    """The limit's window of five minutes cannot end in the middle of a test."""
    monkeypatch.setattr(core, "_get_window", lambda value, period: 2**32)


@pytest.fixture
def enrolled(member, operator, browser):
    secret, recovery = enrol(member)
    browser.sign_in(operator.name)
    return secret, recovery


def test_after_five_wrong_codes_further_tries_lock_out_neither_a_recovery_code_nor_an_admin(
    instance, browser, admin, enrolled
):
    secret, recovery = enrolled
    wrong = [browser.submit(CODE, code=totp_code(secret, 9)) for _ in range(5)]
    assert [each.status_code for each in wrong] == [403] * 5
    assert "A recovery code works now" not in wrong[3].text

    unchecked = [browser.submit(CODE, code=totp_code(secret, n)) for n in (1, 9) * 6]

    assert {each.status_code for each in unchecked} == {429}
    for page in (wrong[4], unchecked[-1], browser.get(CODE)):
        assert "A recovery code works now" in page.text
    with Browser(instance.url) as neighbour:
        neighbour.headers = browser.headers
        assert neighbour.sign_in(admin.name).status_code == 302
    assert browser.submit(CODE, code=recovery[0]).headers["Location"] == "/"


def test_a_blank_code_and_one_that_was_right_but_is_used_count_against_nothing(
    instance, member, operator, browser, enrolled
):
    code = totp_code(enrolled[0], 1)
    member.sign_in(operator.name)
    assert member.submit(CODE, code=code).status_code == 302

    for _ in range(settings.A2A_WRONG_PASSWORDS):
        assert "Wait for the app" in browser.submit(CODE, code=code).text
        assert browser.submit(CODE, code=" ").status_code == 400

    assert not browser.is_signed_in
    assert "recovery code works now" not in browser.get(CODE).text
    assert browser.submit(CODE, code=enrolled[1][0]).status_code == 302


def test_guesses_at_recovery_codes_use_up_the_limit_of_the_address(browser, enrolled):
    limit = settings.A2A_WRONG_PASSWORDS

    answers = [browser.submit(CODE, code="aaaa-bbbb-cccc-dddd") for _ in range(limit + 1)]

    assert [each.status_code for each in answers] == [403] * limit + [429]
    assert browser.submit(CODE, code=enrolled[1][0]).status_code == 429


def test_a_code_step_that_has_expired_says_so_and_keeps_the_page_that_was_wanted(
    instance, browser, operator, enrolled
):
    instance.sql("UPDATE access_signin SET expires_at = now() WHERE operator_id = %s", operator.id)

    sign_in = browser.submit(f"{CODE}?next=/audit", code=enrolled[1][0]).headers["Location"]

    assert "The time for your code ran out" in browser.words(sign_in)
    again = browser.submit(sign_in, username=operator.name, password=PASSWORD).headers["Location"]
    assert browser.submit(again, code=enrolled[1][0]).headers["Location"] == "/audit"
    assert browser.get(again).headers["Location"] == "/audit"


def test_the_authenticator_link_spells_its_issuer_one_way(member, operator):
    member.submit("/account/totp", password=PASSWORD)

    page = member.get("/account/totp/confirm").text
    link = urlsplit(html.unescape(re.search('href="(otpauth:[^"]+)"', page)[1]))

    assert link.path == f"/A2A%20Comms:{operator.name}"
    assert "issuer=A2A%20Comms" in link.query.split("&")
    assert parse_qs(link.query)["issuer"] == [unquote(link.path[1:]).partition(":")[0]]


@pytest.mark.parametrize("path", ["/account/totp/remove", "/account/totp/recovery"])
def test_a_form_about_the_app_needs_one_and_does_not_undo_a_later_set_up(member, path):
    assert member.get(path).status_code == 409
    enrol(member)
    seen = member.version_on(path)
    member.submit("/account/totp/remove", password=PASSWORD)
    enrol(member)
    later = member.version_on(path)

    assert member.submit(path, password=PASSWORD, version=seen).status_code == 409

    assert member.version_on(path) == later
    assert member.submit(path, password=PASSWORD, version=later).status_code < 400
