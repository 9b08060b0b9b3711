"""Diffs and images are recognised by their content."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2a.dashboard import diffs, images
from tests.support.dashboard.files import DIFF, png


def marked(tag, html):
    return re.findall(f"<{tag}>(.*?)</{tag}>", html, re.DOTALL)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_changed_lines_of_a_diff_are_marked_and_they_keep_their_signs(line_end):
    second = "--- a/b\n+++ b/b\n@@ -1 +1 @@\n-old\n+new\n+newer\n"
    text = f"Two points:\n- one\n+ two\n{DIFF}{second}That is all.\n- me".replace("\n", line_end)

    html = diffs.render(text)

    assert marked("del", html) == ["--- the net price\n", "-old\n"]
    assert marked("ins", html) == ["+++ the &lt;b&gt;gross&lt;/b&gt; price\n", "+new\n+newer\n"]
    assert '"header">--- a/b\n+++ b/b\n<' in html
    assert diffs.is_diff(text)
    assert not diffs.is_diff("--- Notes\n- one\n+ two\n@@ everyone")


def test_an_image_that_would_unpack_to_too_much_is_not_shown():
    assert images.recognise(png(40, 30)) == ("image/png", 40, 30)
    assert images.recognise(png(40, 30)).can_be_shown(images.MAX_BYTES)
    assert not images.recognise(png(40, 30)).can_be_shown(images.MAX_BYTES + 1)
    assert not images.recognise(png(30_000, 30_000, rows=0)).can_be_shown(100)


@given(
    st.sampled_from([b"", png()[:16], b"GIF89a", b"\xff\xd8\xff", b"RIFF....WEBPVP8"]),
    st.lists(st.sampled_from([b"\0", b"\xff", b"\xc0", b"X", b"L", b" " * 9])).map(b"".join),
)
def test_any_start_is_one_of_four_types_or_no_image(magic, rest):
    found = images.recognise(magic + rest)

    assert found is None or found.media_type[6:] in ("png", "gif", "jpeg", "webp")
