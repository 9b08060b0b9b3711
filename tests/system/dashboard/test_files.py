"""Files in a real browser, and large downloads from a real server."""

import base64
import hashlib
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from a2a.http.dispatch import DASHBOARD_THREADS
from tests.support.dashboard.files import DIFF, png, send_files
from tests.support.files import digest, some_bytes
from tests.support.programs.chromium import PHONE, chromium, serious_violations, watched_page

RUN = "localStorage.setItem('ran', 'yes')"
HTML = f'<!doctype html><script>{RUN}</script><img src=x onerror="{RUN}">'.encode()
SVG = (
    f'<svg xmlns="http://www.w3.org/2000/svg" onload="{RUN}"><script>{RUN}</script></svg>'.encode()
)
GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
DRAW = """([type, quality, alpha]) => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 300, height: 20 });
  canvas.getContext("2d", { alpha }).fillRect(0, 0, 9, 9);
  return canvas.toDataURL(type, quality).split(",")[1];
}"""


@pytest.fixture
def open_page(instance, member, own, beta):
    """The agents are made first, since Django refuses its database while Playwright runs."""
    with chromium() as program, ExitStack() as stack:

        def opened(**options):
            page = stack.enter_context(watched_page(program, instance.url, **options))
            cookie = {"name": "a2a_sign_in", "value": member.cookies["a2a_sign_in"]}
            page.context.add_cookies([{**cookie, "url": instance.url}])
            return page

        yield opened


def test_an_html_or_svg_file_never_runs_whatever_it_claims(open_page, own, beta):
    claims = [("a.html", "text/html"), ("a.svg", "image/svg+xml"), ("a.png", "image/png")]
    files = [(name, data, kind) for data in (HTML, SVG) for name, kind in claims]
    path = send_files(beta, own.agree(beta), ("b.html", GIF + HTML, "text/html"), *files)
    # The pages' own policy is left out, so that it hides no fault of the files' headers.
    page = open_page(bypass_csp=True, expected_statuses=[404])

    page.goto(path)
    expect(page.get_by_text(RUN)).to_have_count(2)
    for number, (_, data, _) in enumerate(files, 2):
        with page.expect_download() as saved:
            page.evaluate("address => { location = address }", f"{path}/files/{number}")
        assert saved.value.path().read_bytes() == data
        assert page.goto(f"{path}/files/{number}/image").status == 404
    page.goto(f"{path}/files/1/image")
    assert page.evaluate("document.contentType") == "image/gif"
    page.goto(path)

    assert page.evaluate("localStorage.getItem('ran')") is None


@pytest.mark.parametrize("options", [{}, {**PHONE, "color_scheme": "dark"}], ids=["desk", "phone"])
def test_each_type_of_image_and_a_diff_are_shown_until_they_are_redacted(
    open_page, member, own, beta, options
):
    page, contract = open_page(**options), own.agree(beta)
    forms = [("jpeg", 0.8, False), ("webp", 0.8, False), ("webp", 1, True), ("webp", 0.8, True)]
    drawn = [page.evaluate(DRAW, [f"image/{kind}", *rest]) for kind, *rest in forms]
    pictures = [png(900, 30), GIF, *map(base64.b64decode, drawn)]
    page.goto(f"/contracts/{contract}")

    files = [("x" * 255, each) for each in pictures]
    path = send_files(own, contract, *files, ("fix.diff", DIFF.encode()), extras={"a": 1})

    expect(page.get_by_role("insertion")).to_have_text("+++ the <b>gross</b> price")
    for image in page.locator(".preview img").all():
        image.scroll_into_view_if_needed()
        expect(image).to_have_js_property("naturalWidth", int(image.get_attribute("width")))
        expect(image).to_have_js_property("naturalHeight", int(image.get_attribute("height")))
    expect(page.locator(".preview img")).to_have_count(len(pictures))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert serious_violations(page) == []

    member.submit(f"{path}/redact", reason="A mistake")
    expect(page.locator(".files")).to_have_count(0)
    cached = "async address => (await fetch(address, {cache: 'force-cache'})).status"
    with page.context.new_page() as other:  # It is not watched, since the 404 is meant.
        other.goto("/")
        assert other.evaluate(cached, f"{path}/files/1/image") == 404


def test_large_downloads_that_nobody_reads_take_little_memory_and_leave_the_pages_free(
    instance, member, own, beta
):
    data = some_bytes(2**20) * 100
    path = send_files(beta, own.agree(beta), ("large.bin", data))

    def memory():
        return sum(
            each.memory_info().rss for each in instance.processes() if "python" in each.exe()
        )

    assert member.get(path).status_code == 200
    before, received = memory(), hashlib.sha256()
    with ExitStack() as stack:
        started = [
            stack.enter_context(member.stream("GET", f"{path}/files/1"))
            for _ in range(2 * DASHBOARD_THREADS + 1)
        ]
        assert member.get("/").status_code == 200
        for piece in started[0].iter_bytes():
            received.update(piece)
        grown = memory() - before

    assert received.hexdigest() == digest(data)
    assert grown < len(data) // 2
