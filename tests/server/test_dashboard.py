import re

from django.conf import settings

from tests.support.browser import PASSWORD, Browser
from tests.support.instance import eventually
from tests.support.peer import code, http


def test_a_stranger_and_an_agent_are_sent_to_sign_in(instance, browser, alpha):
    signed = alpha.build("GET", "/me").headers

    for answer in (
        browser.get("/"),
        http.get(instance.url, headers=signed),
        browser.submit("/kill-switch/on", reason="x"),
    ):
        assert (answer.status_code, answer.headers["Location"]) == (302, "/sign-in")


def test_signing_in_and_out(instance, browser, admin):
    wrong = browser.sign_in(admin.name, "a guess")
    assert (wrong.status_code, browser.is_signed_in) == (403, False)
    assert f'value="{admin.name}"' in wrong.text
    assert browser.sign_in("no\0body").status_code == 403

    assert "HttpOnly" in browser.sign_in(f" {admin.name.upper()} ").headers["Set-Cookie"]
    assert browser.is_signed_in
    copied = browser.cookies["a2a_sign_in"]
    browser.submit("/sign-out")

    assert http.get(instance.url, headers={"Cookie": f"a2a_sign_in={copied}"}).status_code == 302


def test_a_sign_in_expires(instance, browser, new_operator):
    operator = new_operator()
    browser.sign_in(operator.name)
    assert browser.is_signed_in

    instance.sql("UPDATE access_signin SET expires_at = now() WHERE operator_id = %s", operator.id)

    assert not browser.is_signed_in


def test_wrong_passwords_are_limited_for_each_address(instance, browser, admin):
    for _ in range(settings.A2A_WRONG_PASSWORDS - 1):
        assert browser.sign_in(admin.name, "a guess").status_code == 403

    eventually(lambda: browser.sign_in(admin.name, "a guess").status_code == 429)

    assert int(browser.sign_in(admin.name).headers["Retry-After"]) > 0
    with Browser(instance.url) as elsewhere:
        assert elsewhere.sign_in(admin.name).status_code == 302


def test_an_admin_turns_the_switch_on_and_with_their_password_off(
    instance, frozen, browser, admin, alpha, beta
):
    contract = alpha.agree(beta)
    browser.sign_in(admin.name)
    assert re.search(r"ends\s+\d+ open contract", browser.get("/").text)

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
    assert instance.heard(alpha)[-1] == "system.resumed"
    actions = [entry["action"] for entry in instance.audit("actor_id", admin.id)]
    assert actions[-1] == "system.resumed"
    assert "system.frozen" in actions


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
    assert browser.get("/kill-switch/on?reason=x").status_code == 405
    assert alpha.try_propose(beta).status_code == 201


def test_odd_requests_get_a_page_and_no_500(browser):
    browser.get("/sign-in")
    broken_form = {"Content-Type": "multipart/form-data; boundary="}

    assert browser.get("/static/dashboard/style.css").status_code == 200
    assert browser.get("/no/such/page%00").status_code == 404
    assert browser.get("/static/%00").status_code == 404
    assert browser.post("/sign-in", content=b"x" * 60_000).status_code == 413
    assert browser.post("/sign-in", content=b"x", headers=broken_form).status_code == 400
