"""Reading a conversation in a real browser, on a desktop and on a small phone."""

import re

from playwright.sync_api import expect

from tests.support.dashboard.files import page_of, send_files
from tests.support.files import some_bytes, stored_copy
from tests.support.peer import ok
from tests.support.programs.chromium import serious_violations

ABORTED = ("htmx:afterRequest", "htmx:sendAbort")
REPORT = f"""\
# Findings
See [the ledger](https://example.com/{"ledger" * 20}) and ![a chart](https://example.com/c.png).

| {"Invoice | " * 12} Amount |
|{"---|" * 12}--:|
| {"17 | " * 12} 120.00 |

```python
@cache
def total(rows):  # in cents\u202e
    return sum(row["amount"] for row in rows) + 1
```
"""


def poll_now(page):
    """This aborts a poll that is under way, which htmx logs as the errors in ABORTED."""
    page.evaluate("dispatchEvent(new Event('online'))")


def test_markdown_is_formatted_and_its_source_is_a_tap_away(screen, operator, own, beta):
    contract = own.agree(beta)
    ok(beta.send(contract, {"text": REPORT}))
    page = screen(operator)
    page.goto(f"/contracts/{contract}")

    expect(page.get_by_role("cell", name="120.00")).to_have_css("text-align", "right")
    expect(page.locator(".code .unseen")).to_have_text("U+202E")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == []
    page.get_by_text("Source", exact=True).click()
    expect(page.get_by_text("# Findings")).to_be_visible()
    expect(page.get_by_role("heading", name="Findings")).to_be_hidden()


def test_any_turn_is_one_step_away_and_an_earlier_page_stays_true(
    screen, operator, member, own, beta
):
    contract = own.agree(beta, max_turns=100)
    secret = page_of(ok(own.send(contract, {"text": "hunter2"})))
    for _ in range(59):
        ok(beta.send(contract))
    page = screen(operator, expected_errors=ABORTED)
    close = page.get_by_role("link", name="Close")
    page.goto(f"/contracts/{contract}")

    page.get_by_label("Go to turn").fill("30")
    page.keyboard.press("Enter")
    expect(page.locator("#turn-30.chosen")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Start")).to_be_focused()
    close.click(trial=True)
    page.get_by_role("link", name="End", exact=True).click()
    expect(page.locator("#turn-60")).to_be_in_viewport(ratio=1)
    expect(close).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Start").click()
    expect(page.get_by_text("hunter2")).to_be_in_viewport()

    member.submit(f"{secret}/redact", reason="A password")
    poll_now(page)
    expect(page.locator("#turn-1")).to_contain_text("Redacted by")
    ok(beta.act("close", contract))
    expect(page.locator("#dock-state .state")).to_have_text("Closed")
    expect(close).to_have_count(0)


def test_a_hanging_or_dead_connection_is_plain_at_the_end_of_a_long_page(
    screen, operator, own, beta
):
    contract = own.agree(beta)
    ok(beta.send(contract, {"text": "A line\n" * 100}))
    page = screen(operator, expected_errors=("htmx:", "net::ERR"))
    warning = page.get_by_text("The server is not answering")
    page.clock.install()
    page.goto(f"/contracts/{contract}#end")
    faults = [
        lambda poll: None,  # It hangs.
        lambda poll: poll.abort(),
        lambda poll: poll.fulfill(body="Welcome to the hotel's network"),
    ]

    for fault in faults:
        page.route("**/news*", fault)
        with page.expect_request("**/news*"):
            poll_now(page)
        page.clock.run_for(5100)
        expect(warning).to_be_in_viewport(ratio=1, timeout=5000)
        expect(page).to_have_title(re.compile("^Not live"))
        expect(page.locator("h1 .state")).to_have_css("filter", "grayscale(1)")
        page.unroute_all(behavior="ignoreErrors")
        poll_now(page)
        expect(warning).to_be_hidden()


def test_a_page_from_the_browsers_cache_shows_no_secret_and_a_spent_form_gives_way(
    screen, operator, member, own, beta
):
    contract = own.agree(beta)
    message = page_of(ok(own.send(contract, {"text": "hunter2"})))
    page = screen(operator, expected_statuses=[409], expected_errors=ABORTED)
    page.goto(message)

    # Playwright switches that cache off, so these are the events with which a browser uses it.
    page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    assert page.evaluate("getComputedStyle(document.querySelector('.page')).opacity") == "0"
    member.submit(f"{message}/redact", reason="A password")
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    expect(page.locator(".page")).to_have_css("opacity", "1")
    expect(page.get_by_text("Redacted by")).to_be_visible()
    assert "hunter2" not in page.content()

    page.goto(f"/contracts/{contract}/close")
    ok(beta.act("close", contract))
    poll_now(page)
    expect(page.get_by_text("This contract has already ended")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("Its contract is Closed")).to_be_visible()


def test_selecting_a_secret_does_not_keep_it_on_the_screen(screen, operator, member, own, beta):
    message = page_of(ok(own.send(own.agree(beta), {"text": "hunter2"})))
    page = screen(operator, expected_errors=ABORTED)
    page.clock.install()
    page.goto(message)
    page.get_by_text("hunter2").select_text()

    member.submit(f"{message}/redact", reason="A password")
    poll_now(page)
    expect(page.get_by_role("link", name="Redact")).to_have_count(0)
    page.clock.fast_forward(5000)

    expect(page.get_by_text("hunter2")).to_have_count(0)


def test_a_file_downloads_or_a_page_says_why_not(screen, instance, operator, own, beta):
    contract, data = own.agree(beta), some_bytes(2_000_000)
    send_files(own, contract, ("a.bin", data))
    page = screen(operator, expected_errors=["status of"])
    page.goto(f"/contracts/{contract}")

    for link, name in {"Download a.bin": "a.bin", "Signed transcript": "transcript-"}.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=link).click()
        assert download.value.suggested_filename.startswith(name)
        assert download.value.failure() is None
    stored_copy(instance, own, data).unlink()
    page.get_by_role("link", name="Download a.bin").click()

    expect(page.get_by_text("The server no longer has this file")).to_be_visible()
