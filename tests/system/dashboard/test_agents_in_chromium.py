"""Looking after agents in a real browser: what the pages say is so, and stale ones undo nothing."""

from playwright.sync_api import expect

from a2a_comms import verify_webhook
from access import agents
from access.credentials import keys
from tests.support.programs.chromium import serious_violations
from tests.support.receiver import answer


def press(page, name):
    page.locator("main").get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.locator("main").get_by_role("link", name=name, exact=True).click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_member_finds_an_agent_rotates_a_key_and_adds_a_webhook(
    screen, shell, operator, new_agent, team, own, beta, receiver
):
    other, newer = new_agent("other", team=team), keys.issue(shell, own.name).key_id
    page = screen(operator)
    page.goto("/agents")
    page.get_by_role("searchbox").fill("OWN")
    press(page, "Search")
    expect(page.get_by_role("link", name=other.name)).to_have_count(0)
    follow(page, own.name)

    follow(page, "Rotate")
    expect(page.get_by_role("radio", name=newer)).not_to_be_checked()
    page.get_by_role("radio", name=own.key_id).check()
    press(page, "Rotate the key")
    expect(page.get_by_text(f"The old key, {own.key_id}")).to_be_visible()
    follow(page, "I have stored it")

    follow(page, "Add a webhook")
    page.get_by_label("Address").fill(receiver.url)
    press(page, "Add the webhook")
    secret = page.locator("pre").inner_text()
    receiver.behave = answer(401)
    beta.propose(own, title="Check the ledger")
    post = receiver.next()
    assert verify_webhook(post.body, post.headers, secret).event == "invitation"
    follow(page, "I have stored it")
    expect(page.get_by_text("has the current secret")).to_be_visible()
    assert (fits(page), serious_violations(page)) == (True, [])
    follow(page, "Check the ledger")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Check the ledger")


def test_an_admins_hold_and_limit_outlast_the_pages_that_were_open(
    screen, shell, admin, member, own
):
    member.submit("/my-agents/pause")
    page, path = screen(admin, expected_statuses=[409]), f"/agents/{own.name}"
    page.goto(path)
    follow(page, "Hold")
    press(page, "Hold")
    expect(page.get_by_text("until an admin resumes it")).to_be_visible()
    member.submit("/my-agents/resume")
    assert agents.get(shell, own.name).status == "suspended"

    follow(page, "Change limits")
    page.get_by_label("Messages an hour").fill("900")
    agents.set_limits(shell, own.name, {"messages_per_hour": 5})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
    expect(page.get_by_label("Messages an hour Now 5")).to_have_value("900")
    assert fits(page)

    page.goto(f"{path}/suspend")
    expect(page.get_by_text("is already suspended")).to_be_visible()
    follow(page, "Back to the agent")
    expect(page.get_by_text("0 of 5", exact=True)).to_be_visible()
