"""Writing parsed Markdown as HTML. Every tag and attribute that a peer's text can get is here."""

import re
from collections.abc import Iterator
from itertools import groupby

from django.utils.safestring import SafeString
from markdown_it.token import Token

from a2a.dashboard import diffs, text
from a2a.dashboard.markdown import links, parsing
from a2a.dashboard.markdown.highlighting import Highlighter
from a2a.dashboard.markdown.limits import TimeLimit, Unformattable

MAX_HTML_LENGTH = 3_000_000

_KEPT_TAGS = "p blockquote ul ol li thead tbody tr th td em strong s hr"
# A peer's headings rank below the page's own.
_TAGS = {tag: tag for tag in _KEPT_TAGS.split()} | {
    f"h{level}": f"h{min(level + 2, 6)}" for level in range(1, 7)
}
# The content security policy forbids the inline style with which the library aligns a cell.
_ALIGNMENTS = {"text-align:center": ' class="center"', "text-align:right": ' class="right"'}
_TABLE = {1: '<div class="table" tabindex="0"><table>', -1: "</table></div>"}
_WORDS = ("text", "softbreak", "hardbreak")
_PLAIN = (*_WORDS, "paragraph_open", "paragraph_close", "inline")
# To Markdown, a line of no-break spaces is not blank. Many of them could push text out of sight.
_ODD_BLANK_LINE = re.compile(r"^[ \t]*+[^\S \t\r\n][^\S\n]*+$", re.MULTILINE)


def render(source: str) -> SafeString | None:
    """Return the text as HTML, or None if it is better shown as it is, having no formatting.

    Raises `Unformattable` for a text that is over a limit.
    """
    limit = TimeLimit(len(source))
    tokens = parsing.parse(source, limit)
    if all(each.type in _PLAIN for block in tokens for each in (block, *(block.children or ()))):
        return None
    if len(_ODD_BLANK_LINE.findall(source)) > 2:
        raise Unformattable
    html = "".join(_Writer(limit, Highlighter(len(source))).blocks(tokens))
    if len(html) > MAX_HTML_LENGTH:
        raise Unformattable
    return SafeString(html)


class _Writer:
    def __init__(self, limit: TimeLimit, highlighter: Highlighter) -> None:
        self._limit, self._highlighter = limit, highlighter

    def blocks(self, tokens: list[Token]) -> list[str]:
        # Code comes last, so that the time for its colours is not missed by the rest.
        html = ["" if _is_code(each) else self._block(each) for each in tokens]
        return [
            self._code(each) if _is_code(each) else done
            for each, done in zip(tokens, html, strict=True)
        ]

    def _block(self, token: Token) -> str:
        if token.type == "inline":
            return f"<bdi>{''.join(self._inline(token.children or [], 0))}</bdi>"
        if token.tag == "table":
            return _TABLE[token.nesting]
        return "" if token.hidden else _tag(token)

    def _code(self, token: Token) -> str:
        code, info = parsing.restored(token.content), parsing.restored(token.info).strip(" \t")
        label = f'<p class="language"><bdi>{text.marked(info)}</bdi></p>' if info else ""
        if diffs.is_diff(code):
            # A carriage return that is left was no part of a line end, and must not become one.
            diff = diffs.render(code.replace("\r\n", "\r\r\n"))
            return f'<div class="code">{label}<pre class="diff">{diff}</pre></div>'
        html = self._highlighter.render(code, info.partition(" ")[0])
        return f'<div class="code">{label}<pre><code>{html}</code></pre></div>'

    def _inline(self, tokens: list[Token], depth: int) -> Iterator[str]:
        opened: list[Token] = []
        for is_words, run in groupby(tokens, lambda each: each.type in _WORDS):
            if is_words:
                words = "".join(each.content if each.type == "text" else "\n" for each in run)
                if not (opened and opened[-1].markup == "autolink"):
                    yield _words(words)
                continue
            for token in run:
                self._limit.check()
                if depth + len(opened) > parsing.MAX_DEPTH:
                    raise Unformattable
                if token.nesting > 0:
                    opened.append(token)
                first = opened.pop() if token.nesting < 0 else token
                if token.type == "code_inline":
                    yield f"<code>{_words(token.content)}</code>"
                elif token.type == "image":
                    yield '<span class="image">Image</span> '
                    yield from self._inline(token.children or [], depth + len(opened) + 1)
                    yield _target(token, "src")
                elif token.type == "link_close":
                    yield _target(first, "href")
                elif token.type != "link_open":
                    yield _tag(token)


def _is_code(token: Token) -> bool:
    return token.type in ("fence", "code_block")


def _words(words: str) -> str:
    return text.marked(parsing.restored(words))


def _tag(token: Token) -> str:
    if token.nesting < 0:
        return f"</{_TAGS[token.tag]}>"
    attributes = _ALIGNMENTS.get(str(token.attrs.get("style")), "")
    if token.type == "list_item_open" and token.info:
        # Each item keeps the number that it was given. A long one has no room in the margin.
        attributes = f' value="{int(token.info)}"' + (' class="long"' if token.info[2:] else "")
    return f"<{_TAGS[token.tag]}{attributes}>"


def _target(token: Token, attribute: str) -> str:
    """Return what follows the words of a link or an image: its address, and its title."""
    address = links.render(parsing.restored(str(token.attrs[attribute])))
    if token.markup == "autolink":
        return f"&lt;{address}&gt;"
    title = f" <q>{_words(str(token.attrs['title']))}</q>" if "title" in token.attrs else ""
    return f' <span class="target">({address}{title})</span>'
