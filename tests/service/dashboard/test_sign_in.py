import re
from urllib.parse import urlencode

import pytest

from tests.support.browser import PASSWORD, link_in
from tests.support.instance import unique
from tests.support.peer import http


def test_a_stranger_and_an_agent_are_sent_to_sign_in(instance, browser, alpha):
    signed = alpha.build("GET", "/me").headers

    for answer in (
        browser.get("/"),
        http.get(instance.url, headers=signed),
        browser.submit("/kill-switch/on", reason="x"),
    ):
        assert (answer.status_code, answer.headers["Location"].partition("?")[0]) == (
            302,
            "/sign-in",
        )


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


def test_odd_requests_get_a_page_and_no_500(browser):
    browser.get("/sign-in")
    broken_form = {"Content-Type": "multipart/form-data; boundary="}

    assert browser.get("/static/dashboard/base.css").status_code == 200
    assert browser.get("/no/such/page%00").status_code == 404
    assert browser.get("/static/%00").status_code == 404
    assert browser.post("/sign-in", content=b"x" * 60_000).status_code == 413
    assert browser.post("/sign-in", content=b"x", headers=broken_form).status_code == 400


@pytest.mark.parametrize(
    ("wanted", "lands"),
    [
        ("/audit?actor=x", "/audit?actor=x"),
        ("//other.example/", "/"),
        ("/\\other.example/", "/"),
        ("https://other.example/", "/"),
        ("/a\r\nSet-Cookie: x=1", "/"),
    ],
)
def test_signing_in_leads_back_only_to_a_page_of_ours(browser, admin, wanted, lands):
    path = f"/sign-in?{urlencode({'next': wanted})}"

    answer = browser.submit(path, username=admin.name, password=PASSWORD)

    assert answer.headers["Location"] == lands


def test_a_person_ends_their_other_sign_ins_and_nobody_elses(instance, new_operator, signed_in):
    operator, other = new_operator(), signed_in(new_operator())
    phone, laptop, tablet = (signed_in(operator) for _ in range(3))
    newest, middle = re.findall(r"/account/sign-ins/[\w-]{36}/end", phone.get("/account").text)

    other.submit(newest)
    assert tablet.is_signed_in
    phone.submit(newest)
    assert (tablet.is_signed_in, laptop.is_signed_in) == (False, True)
    phone.submit("/account/sign-ins/others/end")
    assert [each.is_signed_in for each in (phone, laptop, other)] == [True, False, True]
    assert laptop.poll("/agents").headers["HX-Refresh"] == "true"
    assert middle not in phone.get("/account").text


def choose(browser, link, name):
    return browser.submit(link, username=name, password=PASSWORD, password_again=PASSWORD)


def test_an_invitation_ends_when_withdrawn_overdue_or_its_admin_is_disabled(
    instance, boss, browser, new_operator, signed_in
):
    leaver = new_operator(is_admin=True)
    notes = [unique("note") for _ in range(3)]
    links = [
        link_in(each.submit("/people/invite", role="admin", note=note))
        for each, note in zip((boss, boss, signed_in(leaver)), notes, strict=True)
    ]
    assert [browser.get(link).status_code for link in links] == [200] * 3

    (first,) = instance.column("SELECT id FROM access_invitation WHERE note = %s", notes[0])
    boss.submit(f"/invitations/{first}/withdraw")
    instance.sql("UPDATE access_invitation SET expires_at = now() WHERE note = %s", notes[1])
    boss.submit(f"/people/{leaver.name}/disable"), boss.submit(f"/people/{leaver.name}/enable")

    assert [choose(browser, link, unique("op")).status_code for link in links] == [404] * 3


def test_an_admin_signs_others_out_and_disables_them_but_not_themselves(
    boss, admin, new_operator, signed_in, browser
):
    operator = new_operator()
    theirs = signed_in(operator)

    boss.submit(f"/people/{operator.name}/sign-out")
    assert not theirs.is_signed_in
    boss.submit(f"/people/{operator.name}/disable")
    assert browser.sign_in(operator.name).status_code == 403
    boss.submit(f"/people/{operator.name}/enable")
    assert browser.sign_in(operator.name).status_code == 302
    assert boss.submit(f"/people/{admin.name}/disable").status_code == 403
