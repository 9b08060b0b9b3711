"""Stored JSON text as HTML for a person: indented and coloured, with its strings as they read."""

import json
import re
from dataclasses import dataclass

from django.utils.safestring import SafeString

from a2a.dashboard.text import visible

LINE = 36  # a list or object that is no longer than this stays on one line
DEEPEST_INDENT = 12

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<key>\s*:)?|[\[\]{},]|[^\s\[\]{},"]++')
_FLAT = re.compile(r'[\[{](?:"(?:[^"\\]++|\\.)*+"|[^\[\]{}"])*+[\]}]')
_PROSE = re.compile(r'\{"text":("(?:[^"\\]++|\\.)*+")\}')


@dataclass(frozen=True, slots=True)
class Readable:
    html: SafeString
    is_prose: bool  # it was {"text": ...} and no more, and is shown as that text alone
    is_cut: bool


def of(text: str, most: int) -> Readable:
    """Show about `most` characters of it. The text is walked, so every number keeps its digits."""
    if prose := _PROSE.fullmatch(text):
        words = json.loads(prose[1])
        return Readable(visible(words[:most]), is_prose=True, is_cut=len(words) > most)

    parts: list[str] = []
    depth = flat_until = 0
    for token in _TOKEN.finditer(text):
        word, start = token[0], token.start()
        if start >= most:
            break
        is_flat = start < flat_until
        if token["string"]:
            parts.append(_string(json.loads(token["string"])[: most - start], bool(token["key"])))
        elif word in "[{":
            if flat := _FLAT.match(text, start, start + LINE):
                flat_until = flat.end()
            depth += not flat
            parts.append(word if flat else word + _new_line(depth))
        elif word in "]}":
            depth -= not is_flat
            parts.append(word if is_flat else _new_line(depth) + word)
        elif word == ",":
            parts.append(", " if is_flat else "," + _new_line(depth))
        else:
            parts.append(f'<span class="literal">{visible(word[: most - start])}</span>')
    return Readable(SafeString("".join(parts)), is_prose=False, is_cut=len(text) > most)


def _string(value: str, is_key: bool) -> str:
    # Its own quotes stay escaped, so that a string cannot pass for more fields.
    quoted = visible('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"')
    return f'<bdi class="key">{quoted}</bdi>: ' if is_key else f'<bdi class="string">{quoted}</bdi>'


def _new_line(depth: int) -> str:
    return "\n" + "  " * min(depth, DEEPEST_INDENT)
