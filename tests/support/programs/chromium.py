"""Chromium under Playwright: the system's, or else one that is fetched."""

import os
import platform
import shutil
import sys
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support.programs.tools import from_debian, library_path, output_of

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
    options = _installed() or _fetched()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(args=_FLAGS, **options)
        yield browser
        browser.close()


def _installed():
    if chosen := os.environ.get("CHROMIUM"):
        return {"executable_path": shutil.which(chosen) or chosen}
    found = next(filter(None, map(shutil.which, _NAMES)), None)
    return found and {"executable_path": found}


def _fetched():
    """Debian's build on Debian, and Playwright's own elsewhere. Neither takes root."""
    if not (sys.platform == "linux" and platform.freedesktop_os_release()["ID"] == "debian"):
        output_of(sys.executable, "-m", "playwright", "install", "--only-shell", "chromium")
        return {}
    unpacked = from_debian("chromium-headless-shell", "chromium-common", "fonts-dejavu-core")
    (fonts := unpacked / "fonts.conf").write_text(
        f"<fontconfig><dir>{unpacked}/usr/share/fonts</dir><cachedir>{unpacked}/cache</cachedir></fontconfig>"
    )
    own = {"LD_LIBRARY_PATH": library_path(unpacked), "FONTCONFIG_FILE": str(fonts)}
    program = unpacked / "usr/lib/chromium/chromium-headless-shell"
    return {"executable_path": program, "env": os.environ | own}


@contextmanager
def watched_page(browser, url, expected_statuses=(), expected_errors=(), **options):
    """A page that fails the test on any console error, or any request to another host."""
    faults, expected = [], [f"status of {status}" for status in expected_statuses]
    expected += expected_errors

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
