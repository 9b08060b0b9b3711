import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2a.dashboard import json_html, text

_WORDS = st.text(st.characters(categories=["L", "N", "P", "Sm", "Zs"], max_codepoint=0x2FF))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | _WORDS,
        lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner),
    )
)
def test_readable_json_means_what_was_stored(value):
    shown = json_html.render(json.dumps([value], separators=(",", ":")), 10**9).html

    assert json.loads(html.unescape(re.sub("<[^>]*>", "", shown))) == [value]


@pytest.mark.parametrize("words", ["👩‍💻 ❤️ 1️⃣ 🏳️‍🌈", "می\u200cروم", "שלום", "naïve\tcafé\n"])
def test_emoji_and_other_scripts_are_left_as_they_are(words):
    assert text.visible(words) == words


@pytest.mark.parametrize(
    ("words", "seen"),
    [
        ("pay\u200dpal", "pay[U+200D]pal"),
        ("a\u200b\u200b\u200bb", "a[U+200B\N{MULTIPLICATION SIGN}3]b"),
        ("😀\ufe0f\ufe01\U000e0100", "😀\ufe0f[U+FE01][U+E0100]"),
        ("\u3164\x1b\r", "[U+3164][U+001B][U+000D]"),
    ],
)
def test_what_hides_is_spelt_out(words, seen):
    assert text.plain(words) == seen


def test_blank_lines_cannot_push_words_out_of_sight():
    shown = text.visible("Restart\n\nstaging" + " \n" * 200 + "and drop production")

    assert (
        shown
        == 'Restart\n\nstaging \n<span class="unseen">199 blank lines</span>\nand drop production'
    )
