"""Rendering stored JSON text as HTML: indented, coloured, and with its strings unescaped."""

import json
import re
from dataclasses import dataclass

from django.utils.safestring import SafeString

from a2a.dashboard import diffs
from a2a.dashboard.text import visible

MAX_INLINE = 36  # a list or object that is no longer than this stays on one line
MAX_INDENT = 12

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<key>\s*:)?|[\[\]{},]|[^\s\[\]{},"]++')
_FLAT = re.compile(r'[\[{](?:"(?:[^"\\]++|\\.)*+"|[^\[\]{}"])*+[\]}]')
_PROSE = re.compile(r'\{"text":("(?:[^"\\]++|\\.)*+")\}')
_PARTS = '{"parts":['


@dataclass(frozen=True, slots=True)
class RenderedJson:
    html: SafeString
    is_prose: bool  # the JSON was only {"text": ...}, and is shown as that text
    is_truncated: bool
    is_diff: bool = False


def render_text(words: str, *, is_truncated: bool) -> RenderedJson:
    is_diff = diffs.is_diff(words)
    html = diffs.render(words) if is_diff else visible(words)
    return RenderedJson(html, is_prose=True, is_truncated=is_truncated, is_diff=is_diff)


def render(text: str, limit: int) -> RenderedJson:
    """Render about `limit` characters. The JSON is not parsed, so numbers keep their digits."""
    if (words := words_in(text)) is not None:
        return render_text(words[:limit], is_truncated=len(words) > limit)

    parts: list[str] = []
    depth = flat_until = 0
    for token in _TOKEN.finditer(text):
        word, start = token[0], token.start()
        if start >= limit:
            break
        is_flat = start < flat_until
        if token["string"]:
            parts.append(_string(json.loads(token["string"])[: limit - start], bool(token["key"])))
        elif word in "[{":
            if flat := _FLAT.match(text, start, start + MAX_INLINE):
                flat_until = flat.end()
            depth += not flat
            parts.append(word if flat else word + _new_line(depth))
        elif word in "]}":
            depth -= not is_flat
            parts.append(word if is_flat else _new_line(depth) + word)
        elif word == ",":
            parts.append(", " if is_flat else "," + _new_line(depth))
        else:
            parts.append(f'<span class="literal">{visible(word[: limit - start])}</span>')
    return RenderedJson(SafeString("".join(parts)), is_prose=False, is_truncated=len(text) > limit)


def words_in(text: str) -> str | None:
    """Return the words of JSON that is only `{"text": ...}`."""
    prose = _PROSE.fullmatch(text)
    return json.loads(prose[1]) if prose else None


def parts_in(text: str, most: int) -> list[str]:
    """Return the JSON of each part, if the JSON is only `{"parts": [...]}` with up to `most`."""
    if not text.startswith(_PARTS):
        return []
    parts, depth, start = [], 0, len(_PARTS)
    for token in _TOKEN.finditer(text, start):
        if depth == 0 and token[0] in (",", "]"):
            parts.append(text[start : token.start()])
            start = token.end()
            if token[0] == "]" or len(parts) == most:
                break
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
    return parts if text[start - 1 :] == "]}" else []


def _string(value: str, is_key: bool) -> str:
    # Quotes inside the string stay escaped, so that it cannot look like several fields.
    quoted = visible('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"')
    return f'<bdi class="key">{quoted}</bdi>: ' if is_key else f'<bdi class="string">{quoted}</bdi>'


def _new_line(depth: int) -> str:
    return "\n" + "  " * min(depth, MAX_INDENT)
