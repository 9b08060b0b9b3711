"""How a message's content reads: its text as Markdown, a diff as a diff, and the rest as JSON."""

from typing import NamedTuple

from django.utils.safestring import SafeString

from a2a.dashboard import diffs, json_html, text
from a2a.dashboard.json_html import RenderedJson
from a2a.dashboard.markdown import rendering
from a2a.dashboard.markdown.limits import Unformattable

MAX_PARTS = 20


class Part(NamedTuple):
    """A part has either formatted Markdown or what is shown as it was sent."""

    markdown: SafeString | None = None
    verbatim: RenderedJson | None = None
    is_over_limits: bool = False


class Content(NamedTuple):
    parts: list[Part]
    is_truncated: bool
    source: SafeString | None = None  # There is none if the parts show just what was sent.


def of_json(stored: str, limit: int) -> Content:
    """Render about `limit` characters of stored JSON."""
    if (words := json_html.words_in(stored)) is not None:
        return of_text(words[:limit], is_truncated=len(words) > limit)
    whole = json_html.render(stored, limit)
    listed = json_html.parts_in(stored, MAX_PARTS)
    if not any(map(json_html.words_in, listed)):
        return Content([Part(verbatim=whole)], whole.is_truncated)
    parts = []
    for each in listed:
        if limit > 0:
            words = json_html.words_in(each)
            parts.append(
                _part(words[:limit]) if words else Part(None, json_html.render(each, limit))
            )
        limit -= len(each)
    return Content(parts, whole.is_truncated, whole.html)


def of_text(words: str, *, is_truncated: bool = False) -> Content:
    part = _part(words)
    return Content([part], is_truncated, text.visible(words) if part.markdown else None)


def _part(words: str) -> Part:
    is_over_limits = False
    try:
        if not diffs.is_bare(words) and (html := rendering.render(words)):
            return Part(html)
    except Unformattable:
        is_over_limits = True
    return Part(None, json_html.render_text(words, is_truncated=False), is_over_limits)
