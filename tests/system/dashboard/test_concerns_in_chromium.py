"""From an alarm to its cause in two taps, in a real browser."""

from playwright.sync_api import expect

from tests.support.dashboard.incidents import refuse
from tests.support.peer import ok
from tests.support.programs.chromium import serious_violations


def test_a_member_goes_from_a_concern_to_the_refused_messages_and_dismisses_it(
    screen, operator, own, beta
):
    schema = {"type": "object", "required": ["total"]}
    contract = own.agree(beta, title="Check the ledger", message_schema=schema)
    ok(own.send(contract, {"total": 1}))
    for _ in range(10):
        own.send(contract, {"text": "no total"})
    page = screen(operator)
    concern = page.locator(".concern")
    expect(concern.locator("time")).to_be_visible()
    assert serious_violations(page) == []

    concern.get_by_role("link", name=f"10 requests of {own.name} were refused").click()
    expect(page.get_by_role("heading", name="Refused attempts")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="Check the ledger").first.click()
    expect(page.get_by_text("the message broke the schema").first).to_be_in_viewport()

    page.goto("/")
    page.get_by_role("link", name=f"{own.name} and {beta.name}").click()
    expect(page.get_by_role("link", name="Check the ledger")).to_be_visible()
    page.go_back()
    concern.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    refuse(own, 1, contract=contract)
    page.reload()
    expect(concern).to_contain_text("11 requests")
