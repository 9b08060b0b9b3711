from functools import partial

import pytest

from tests.support.browser import PASSWORD, Browser, totp_code
from tests.support.dashboard.totp import enrol
from tests.support.instance import Instance, eventually, has_ended
from tests.support.races import at_once


@pytest.fixture
def enrolled(member):
    return enrol(member)


def test_a_password_alone_opens_nothing_and_a_code_works_once(instance, operator, enrolled):
    racers = [Browser(instance.url) for _ in range(3)]
    for each in racers:
        assert each.sign_in(operator.name).headers["Location"] == "/sign-in/code"
        assert not each.is_signed_in
    code = totp_code(enrolled[0], 1)

    typed = f" {code[:3]} {code[3:]} "
    at_once(*[partial(each.submit, "/sign-in/code", code=typed) for each in racers])

    assert sum(each.is_signed_in for each in racers) == 1


def test_guessing_codes_is_limited_from_every_address_but_a_recovery_code_still_works(
    instance, browser, operator, enrolled
):
    secret, recovery = enrolled
    browser.sign_in(operator.name)
    guessers = [Browser(instance.url) for _ in range(12)]
    for each in guessers:
        each.cookies = browser.cookies

    wrong = totp_code(secret, 9)
    answers = at_once(*[partial(each.submit, "/sign-in/code", code=wrong) for each in guessers])

    assert sorted(each.status_code for each in answers) == [403] * 5 + [429] * 7
    assert browser.submit("/sign-in/code", code=totp_code(secret, 1)).status_code == 429
    browser.submit("/sign-in/code", code=recovery[0].upper())
    assert "9 recovery codes left" in browser.words("/account")
    browser.sign_in(operator.name)
    assert browser.submit("/sign-in/code", code=recovery[0]).status_code == 403


def test_the_shell_resets_it(instance, browser, member, operator, enrolled):
    instance.output_of("operator", "reset-totp", operator.name)

    assert not member.is_signed_in
    assert browser.sign_in(operator.name).headers["Location"] == "/"


def test_a_setting_requires_it_and_an_admin_gets_by_without_redis(tmp_path):
    settings = {"A2A_REQUIRE_TOTP": "true", "A2A_WEB_WORKERS": "1"}
    with Instance(tmp_path, settings) as strict, Browser(strict.url) as browser:
        strict.server("operator", "add", "root", "--admin", "--password-stdin", stdin=PASSWORD)
        strict.add_agent("alpha")
        browser.sign_in("root")
        for answer in (browser.get("/audit.csv"), browser.submit("/kill-switch/on", reason="x")):
            assert answer.headers["Location"] == "/account/totp"
        secret, _ = enrol(browser)
        assert browser.submit("/account/totp/remove", password=PASSWORD).status_code == 403
        browser.submit("/sign-out")

        strict.pause_launcher()
        try:
            redis = strict.child("redis.sock")
            redis.kill()
            eventually(lambda: has_ended(redis))
            browser.sign_in("root")
            browser.submit("/sign-in/code", code=totp_code(secret, 1))
            browser.submit("/kill-switch/on", reason="Redis is down")
            for path in ("/", "/agents", "/agents/alpha", "/contracts", "/audit"):
                assert "Frozen" in browser.words(path)
            browser.submit("/kill-switch/off", password=PASSWORD)
            assert "Overview Degraded" in browser.words("/")
        finally:
            strict.pause_launcher(False)
