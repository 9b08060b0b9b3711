"""The system's Chromium under Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
_FLAGS = ["--disable-quic", "--disable-gpu"]
_NAMES = (
    "chromium-headless-shell",  # the same engine without a browser around it, at half the cost
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


@contextmanager
def chromium():
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else _NAMES
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        pytest.skip(
            "No browser. Install Chromium (`sudo apt install chromium`, or `brew install --cask "
            "google-chrome`), or put its path in CHROMIUM."
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, url, expected_statuses=(), **options):
    """A page that fails the test on any console error, or any request to another host."""
    faults, expected = [], [f"status of {status}" for status in expected_statuses]

    def hear(message):
        if message.type == "error" and not any(each in message.text for each in expected):
            faults.append(message.text)

    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.on("console", hear)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))
        yield page
    assert faults == []


def serious_violations(page):
    # Left to itself, axe fetches the style sheets anew, which the pages' policy may refuse.
    options = {"resultTypes": ["violations"], "preload": False}
    page.evaluate(Axe().axe_script)
    # `Axe.run` would also carry all that passed out of the browser, which is slow.
    found = page.evaluate("async options => (await axe.run(options)).violations", options)
    return [
        (violation["id"], [node["html"][:150] for node in violation["nodes"][:3]])
        for violation in found
        if violation["impact"] in ("serious", "critical")
    ]
