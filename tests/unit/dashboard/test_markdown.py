"""A peer's Markdown is formatted, stays text, hides nothing, and causes bounded work."""

import json
import random
import re
from collections import Counter
from html.parser import HTMLParser

import pytest

from a2a.dashboard import content
from a2a.dashboard.markdown import highlighting, limits, rendering
from tests.support.dashboard.files import DIFF

TAGS = "p bdi blockquote ul ol li h3 h4 h5 h6 hr em strong s q code pre ins del span div a"
TAGS += " table thead tbody tr th td"
ATTRIBUTES = {"class", "href", "rel", "target", "tabindex", "value"}
HIDDEN = "\0\r\x0b\x0c\x1c\x1f\x85\u2028\u2029\ufeff\u202e\u200b\x1b\U000e0041"
# Each "Ж" is a word that must be shown, wherever it stands.
FRAGMENTS = [
    *"*_`~[]()<>|#!\\\"'&:-=",
    *["Ж", "Ж", " Ж ", " ", "    ", "\t", "\xa0", "\n", "\n", "\n\n", "**", "~~", "](", "!["],
    *["\n> ", "\n- ", "\n7. ", "\n# ", "\n```", "\n```py\n", "\n~~~console Ж\n", "\n---\n"],
    *["\nЖ|Ж\n-:|:-:\n", "|Ж|Ж|Ж", "[Ж](Ж 'Ж')", "![Ж](<Ж>)", "\n[Ж]: Ж\n", "<x:Ж>", "<!--Ж-->"],
    *["<script>", "<img src=x onerror=y>", "[Ж](javascript:Ж)", "[Ж](https://a.example/\"'<b>)"],
    *["<https://a.example>", "&#x202e;", "[Ж](&#x202e;)", "\n@@ -1 +1 @@\n+Ж\n"],
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.words, self.elements, self.open = "", [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self.open += [] if tag == "hr" else [tag]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.words += data

    @property
    def links(self):
        return [attributes["href"] for tag, attributes in self.elements if tag == "a"]


def shown(source):
    [part] = content.of_text(source).parts
    return part.markdown or part.verbatim.html


def assert_safe_and_whole(source):
    page = Page(shown(source))
    assert page.open == [], source
    assert {tag for tag, _ in page.elements} <= set(TAGS.split()), source
    assert {name for _, attributes in page.elements for name in attributes} <= ATTRIBUTES, source
    assert all(re.match("https?://|mailto:", to) and to in page.words for to in page.links), source
    # In an address that can be followed, a letter is spelt with percent signs.
    assert page.words.count("Ж") + page.words.count("%D0%96") == source.count("Ж"), source
    assert set(page.words).isdisjoint(HIDDEN), source
    marked = Counter()
    for code, times in re.findall(r"U\+([0-9A-F]{4}(?:(?<=E004)1)?)(?:\xd7(\d+))?", page.words):
        marked[chr(int(code, 16))] += int(times or 1)
    assert marked >= Counter(filter(HIDDEN.__contains__, source.replace("\r\n", "\n"))), source


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gets_only_allowed_tags_and_loses_no_word_or_hidden_character(seed):
    pick = random.Random(seed)
    for _ in range(500):
        fragments = pick.choices([*FRAGMENTS, *pick.sample(HIDDEN, 4)], k=pick.randint(1, 40))
        assert_safe_and_whole("".join(fragments))


@pytest.mark.parametrize("language", highlighting.LANGUAGES)
def test_coloured_code_is_the_code_that_was_sent(language):
    pick = random.Random(language)
    words = [*"\"'#<>(){}$=;/*\\ \n", "if ", "a", "1", "<b>", "$ ", "\n+", "Ж"]
    code = "".join(pick.choices(words, k=1700)) + "\n"

    assert (
        Page(shown(f"~~~{language}\n{code}~~~")).words == language + Page(shown_as_is(code)).words
    )
    assert_safe_and_whole(f"~~~{language}\n{HIDDEN}a = '{HIDDEN}' # {HIDDEN}\n~~~")


def shown_as_is(code):
    return rendering.render(f"~~~\n{code}~~~")


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("# Plan", "<h3><bdi>Plan</bdi></h3>"),
        (
            "**a** *b* ~~c~~\n`<d>`",
            "<strong>a</strong> <em>b</em> <s>c</s>\n<code>&lt;d&gt;</code>",
        ),
        ("3. a\n500. b", '<li value="3"><bdi>a</bdi></li><li value="500" class="long">'),
        ("a|b\n-|-:\n1|2", '<td><bdi>1</bdi></td><td class="right"><bdi>2</bdi></td>'),
        ("```PY\nif 'a'\n```", '<span class="k">if</span> <span class="s">&#x27;a&#x27;</span>'),
        ("```cobol\nIF A\n```", "<code>IF A\n</code>"),
        ("```diff\n-a\n+b\n```", '<span class="gi">+b</span>'),
        (f"**See**\n```\n{DIFF}```", "<del>--- the net price\n</del>"),
        ("```\n@@ -1 +1 @@\n+a\r\r\n```", "U+000D"),
        (f"- a list?\n{DIFF}", "<span>- a list?\n</span>"),
        ("*a* 👩‍💻", "</em> 👩‍💻"),
        ("```py\na\n" + "\n" * 50 + "b\n```", "50 blank lines"),
        ("*a*" + "\n\xa0\n" * 50 + "b", "blank lines"),
    ],
)
def test_markdown_is_formatted(source, html):
    assert html in shown(source)


@pytest.mark.parametrize(
    ("source", "words", "is_link"),
    [
        ("[bank.example](https://evil.example/a)", "bank.example (https://evil.example/a)", True),
        ("[a](https://\u0430pple.example)", "a (https://xn--pple-43d.example)", True),
        (
            "![A cat](http://a.example/c.png 'Tom')",
            "Image A cat (http://a.example/c.png Tom)",
            True,
        ),
        ("<me@a.example>", "<mailto:me@a.example>", True),
        ("[a](https://bank.example@evil.example)", "a (https://bank.example@evil.example)", False),
        ("[a](https://a.example/\u202egnp.exe)", "a (https://a.example/U+202Egnp.exe)", False),
        ("[a](https://a.example/&#x200b;)", "a (https://a.example/U+200B)", False),
        ("[a](JavaScript:alert(1))", "a (JavaScript:alert(1))", False),
        ("![](data:image/png;base64,AA)", "Image  (data:image/png;base64,AA)", False),
        ("[a](/kill-switch) [b](//a.example)", "a (/kill-switch) b (//a.example)", False),
        ("<xs:element>", "<xs:element>", False),
    ],
)
def test_a_link_shows_its_real_address_and_only_a_safe_one_is_followed(source, words, is_link):
    page = Page(shown(source))

    assert (page.words, len(page.links)) == (words, is_link)


@pytest.mark.parametrize("source", ["Hello,\n  you & <me>", '{"a": "\\"b\\""}', "[1]: unused"])
def test_text_without_formatting_is_shown_as_it_is_and_needs_no_source(source):
    assert Page(shown(source)).words == source
    assert content.of_text(source).source is None


@pytest.mark.parametrize(
    "source",
    [
        ">" * 500 + " Ж",
        "- " * 500 + "Ж",
        "[" * 500 + "Ж" + "](a)" * 500,
        "![" * 500 + "Ж" + "](a)" * 500,
        "*a " * 500 + "Ж" + " a*" * 500,
        "|a" * 200 + "\n" + "|-" * 200 + "\n" + "Ж\n" * 200,
        "> # a\nЖ\n" * 200,
    ],
    ids=["quotes", "lists", "links", "images", "emphasis", "cells", "lazy lines"],
)
def test_what_is_nested_deeply_or_would_swell_is_shown_as_it_was_sent(source):
    assert content.of_text(source).parts[0].is_over_limits
    assert Page(shown(source)).words == source


@pytest.mark.parametrize(
    "words", ["2*3*4", "__init__.py", "a/*/b/**/*.py", r"C:\Users\_x_\*.txt", r"\\host\_a\.b"]
)
def test_sums_paths_and_names_keep_their_characters(words):
    html = rendering.render(f"**See** {words} and *more*")

    assert f"<strong>See</strong> {words} and <em>more</em>" in html


def test_when_its_time_is_spent_a_text_stays_plain_and_code_loses_only_its_colours(monkeypatch):
    monkeypatch.setattr(limits, "BASE_SECONDS", -1)

    assert shown("**a**") == "**a**"
    assert highlighting.Highlighter(10).render("if a < b", "python") == "if a &lt; b"


def test_a_lexer_sees_neither_a_long_text_nor_a_long_run(monkeypatch):
    lexer, seen = highlighting._lexer("python"), []
    lex = lexer.get_tokens_unprocessed
    monkeypatch.setattr(lexer, "get_tokens_unprocessed", lambda it: seen.append(it) or lex(it))
    function = 'def a():\n    """One\n\n    if two\n    """\n'

    html = shown(f"```py\n{function * 200}```\n```py\na{' ' * 100}b\n```")

    assert max(map(len, seen)) == highlighting.WINDOW
    assert not any(" " * 100 in each for each in seen)
    assert re.findall('"k">([a-z]+)', html) == ["def"] * 200


def test_each_text_among_several_parts_is_formatted_and_the_source_is_the_json():
    stored = '{"parts":[{"text":"**a**, ]"},{"data":{"price":[1.10]}},{"text":"b"}]}'

    found = content.of_json(stored, 2000)

    assert "<strong>a</strong>, ]" in found.parts[0].markdown
    assert ["1.10" in found.parts[1].verbatim.html, found.parts[2].verbatim.html] == [True, "b"]
    assert json.loads(Page(found.source).words) == json.loads(stored)
    assert len(content.of_json(stored, 15).parts) == 1
    for other in (stored[:-1] + ',"more":1}', '{"parts":[' + '{"text":"a"},' * 20 + "1]}"):
        assert content.of_json(other, 2000).source is None
