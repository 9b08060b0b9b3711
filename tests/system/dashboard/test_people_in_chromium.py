"""Signing in, roles, alert addresses and the audit trail, on a desktop and on a small phone."""

import csv
import re

from playwright.sync_api import expect

from access.operators import accounts, invitations, teams
from tests.support.browser import PASSWORD, totp_code
from tests.support.dashboard.totp import enrol
from tests.support.instance import unique
from tests.support.peer import ok


def press(within, name):
    button = within.get_by_role("button", name=name, exact=True)
    button.or_(within.get_by_role("link", name=name, exact=True)).click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_signing_in_late_and_then_with_a_recovery_code_and_opening_an_invitation(
    screen, instance, shell, member, operator, team
):
    secret, recovery = enrol(member)
    page = screen(expected_statuses=[403])

    def enter(**boxes):
        for name, text in boxes.items():
            page.locator(f"[name={name}]").fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page.goto("/sign-in")
    enter(username=operator.name, password=PASSWORD)
    instance.sql("UPDATE access_signin SET expires_at = now() WHERE operator_id = %s", operator.id)
    enter(code=totp_code(secret, 1))
    expect(page.get_by_role("alert")).to_contain_text("The time for your code ran out")

    enter(username=operator.name, password=PASSWORD)
    for _ in range(5):
        enter(code=totp_code(secret, 9))
    expect(page.get_by_label("Recovery code")).to_be_focused()
    enter(code=recovery[0])

    token = invitations.issue(shell, is_admin=False, team_name=team).token
    page.goto(f"/invitation?token={token}")
    expect(page.get_by_text(f"You are signed in as {operator.name}")).to_be_visible()
    assert fits(page)
    press(page, "Stay signed in")
    expect(page.get_by_label(f"Settings of {operator.name}")).to_be_visible()


def test_changing_a_person_and_inviting_another(screen, shell, admin, operator, team):
    page, typed = screen(admin, expected_statuses=[400]), unique("team")
    page.goto("/people")
    assert fits(page)

    press(page, f"Role and teams of {operator.name}")
    expect(page.get_by_role("checkbox", name=team)).to_be_checked()
    page.get_by_label("And a new team").fill(typed)
    press(page, "Save")

    expect(page.get_by_text(f"{operator.name} is a member, in")).to_contain_text(typed)
    assert {each.name for each in accounts.get(shell, operator.name).teams.all()} == {team, typed}

    press(page, "Invite a person")
    page.get_by_label("A new team").fill(promised := unique("team"))
    page.get_by_label("Or an existing team").select_option(team)
    press(page, "Make the link")
    expect(page.get_by_text("Keep only one of them")).to_be_in_viewport()
    page.get_by_label("Or an existing team").select_option("")
    press(page, "Make the link")
    press(page, "I have sent it")
    press(page.get_by_role("listitem").filter(has_text=promised), "Withdraw")
    expect(page.get_by_text("The invitation no longer works")).to_be_visible()
    assert promised not in [each.name for each in teams.listing(shell)]


def test_naming_an_alert_address_and_switching_it_on_again(
    screen, instance, member, operator, receiver
):
    member.submit("/alerts", url=receiver.url)
    instance.sql(
        "UPDATE webhooks_webhook SET is_active = false, disabled_reason = 'It answered 410 Gone.'"
        " WHERE operator_id = %s",
        operator.id,
    )
    page = screen(operator, expected_statuses=[409])
    page.goto("/alerts")
    expect(page.get_by_text("None is switched on")).to_be_visible()

    page.get_by_label("Webhook address").fill(receiver.url)
    press(page, "Add the address")
    expect(page.get_by_text("It is switched off: switch it on")).to_be_in_viewport()

    press(page, "Rename")
    page.get_by_label("Name").fill("Night shift")
    press(page, "Save")
    row = page.get_by_role("listitem").filter(has_text="Night shift")
    press(row, "Switch on")

    expect(row.get_by_role("button", name="Send a test")).to_be_visible()
    assert fits(page)


def test_a_member_finds_an_admins_close_and_exports_it(
    screen, instance, boss, admin, operator, own, beta
):
    contract = beta.agree(own, title="Quarterly figures")
    ok(beta.send(contract))
    boss.submit(f"/contracts/{contract}/close", reason="enough")
    page = screen(operator, expected_statuses=[404])
    page.goto("/audit")

    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("About agent").fill(own.name)
    press(page, "Apply")
    closed = page.get_by_role("listitem").filter(has_text="contract.closed")
    expect(closed).to_contain_text(f"by {admin.name}")
    assert fits(page)
    with page.expect_download() as download:
        press(page, "Export CSV")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["contract_title"] == "Quarterly figures"
    closed.get_by_label("Details of entry").press("Enter")
    expect(closed.get_by_role("link", name="All its entries")).to_be_visible()
    press(closed, "Quarterly figures")
    expect(page).to_have_url(re.compile(f"/contracts/{contract}$"))

    page.go_back()
    instance.sql("UPDATE access_agent SET name = %s WHERE id = %s", unique("gone"), own.id)
    press(page, "Export CSV")
    expect(page.get_by_text("Nothing was exported")).to_be_in_viewport()
