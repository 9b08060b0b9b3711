"""Nothing is cut, broken in mid-word or hidden under a bar, even on a small phone."""

import pytest
from playwright.sync_api import expect

from tests.support.dashboard.every_page import paths, populate
from tests.support.dashboard.incidents import refuse
from tests.support.dashboard.layout import is_uncovered, layout_faults
from tests.support.peer import ok

DOWNLOADS = ("/audit.csv", "/transcript", "/files/<int:number>", "/files/2", "/image")
POLLS = ("/pulse", "/news")
# A long text squeezes whatever shares its row.
LONG = "Check all of the March invoices against the ledger and list what differs"


@pytest.mark.parametrize("screen", ["phone"], indirect=True)
def test_every_page_keeps_its_words_whole(screen, admin, new_agent, receiver):
    things = populate(new_agent("invoice-checker"), new_agent("ledger-keeper"), receiver, LONG)
    page, faults = screen(admin, expected_statuses=range(400, 500)), {}

    for route, path in paths(things):
        if not route.endswith(DOWNLOADS + POLLS) and page.request.head(path).ok:
            page.goto(path)
            page.evaluate("document.querySelectorAll('details').forEach((d, i) => d.open = i < 3)")
            faults[route] = layout_faults(page)

    assert len(faults) > 30
    assert {route: found for route, found in faults.items() if found} == {}


def test_a_long_title_leaves_the_count_of_its_refusals_whole(screen, operator, own, beta):
    refuse(own, times=45, contract=own.agree(beta, title=LONG))
    page = screen(operator)

    expect(page.locator(".sources li")).to_contain_text(LONG)
    assert layout_faults(page) == []


def test_a_member_sees_the_name_a_concerns_time_and_a_forms_error(screen, operator, own):
    ok(own.post("/approvals", {"action": "Refund order 17"}))
    page = screen(operator, expected_statuses=[400])

    expect(page.locator(".concern time")).to_be_visible()
    assert layout_faults(page) == []

    page.goto("/alerts")
    page.locator("[name=url]").fill("ftp://example.invalid/hook")
    page.keyboard.press("Enter")
    expect(page.locator(".note.bad")).to_be_focused()
    assert is_uncovered(page.locator(".note.bad"))
