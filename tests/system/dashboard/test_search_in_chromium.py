"""Finding a contract and a message, with the worker's own index."""

from playwright.sync_api import expect

from tests.support.dashboard.layout import is_uncovered, layout_faults
from tests.support.peer import ok
from tests.support.programs.chromium import serious_violations
from tests.support.search import say


def test_a_contract_is_found_and_the_search_is_kept(screen, operator, own, new_agent):
    ledger = new_agent("ledger")
    ok(own.act("close", own.agree(ledger, title="Überweisung check")))
    own.propose(ledger, title="Überweisung check, again")
    page = screen(operator)
    page.goto("/contracts")

    page.get_by_label("State").select_option("Closed")
    page.get_by_label("Cause of ending").select_option("An agent ended it")
    page.get_by_label("From (UTC)").fill("2020-01-01")
    page.get_by_role("searchbox").fill("check ledg überweisung")
    page.keyboard.press("Enter")

    expect(page.locator(".rows .title")).to_have_text(["Überweisung check"])
    assert layout_faults(page) == []
    page.get_by_role("link", name="Überweisung check").click()
    page.locator(".crumb").click()
    expect(page.get_by_role("searchbox")).to_have_value("check ledg überweisung")
    expect(page.get_by_label("State")).to_have_value("closed")


def test_an_excerpt_leads_to_its_turn_and_goes_with_a_redaction(
    screen, operator, member, own, beta
):
    contract = own.agree(beta)
    *_, secret = say(own, contract, *["filler"] * 12, "The password is <b>swordfish</b>")
    say(beta, contract, *["filler"] * 12)
    page = screen(operator)
    page.goto("/contracts?q=swordfish")

    page.get_by_role("link", name="Search inside messages").click()

    expect(page.locator(".excerpt")).to_have_text("The password is <b>swordfish</b>")
    expect(page.locator("mark")).to_have_text("swordfish")
    assert serious_violations(page) == layout_faults(page) == []
    page.locator(".hit a").click()
    expect(page.locator("#turn-13")).to_be_in_viewport()
    assert is_uncovered(page.get_by_text("The password is").first)
    page.locator(".crumb").click()
    expect(page.locator("mark")).to_have_text("swordfish")
    member.submit(f"/contracts/{contract}/messages/{secret}/redact", reason="A password")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_text("No message matches")).to_be_visible()
