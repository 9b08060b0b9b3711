"""Rendering a unified diff as HTML. Each line keeps its sign, so that colour is only a help."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from django.utils.safestring import SafeString

from a2a.dashboard.text import visible

_HUNK = re.compile(r"^@@ -[0-9,]+ \+[0-9,]+ @@", re.MULTILINE)
_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)
_HEADERS = ("diff ", "index ", "--- ", "+++ ")
_MARKUP = {
    "+": "<ins>{}</ins>",
    "-": "<del>{}</del>",
    "hunk": '<span class="hunk">{}</span>',
    "header": '<span class="header">{}</span>',
}


def is_diff(text: str) -> bool:
    return _HUNK.search(text) is not None


def is_bare(text: str) -> bool:
    """Say whether the text has a diff that no Markdown fence is around."""
    hunk = _HUNK.search(text)
    return hunk is not None and len(_FENCE.findall(text, 0, hunk.start())) % 2 == 0


def render(text: str) -> SafeString:
    """Mark the changed lines. Any words around the diff stay as they are."""
    runs = groupby(_kinds(re.findall(r".*\n|.+", text)), itemgetter(0))
    return SafeString(
        "".join(
            _MARKUP.get(kind, "<span>{}</span>").format(visible("".join(map(itemgetter(1), run))))
            for kind, run in runs
        )
    )


def _kinds(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each line after its kind. A hunk's counts are not used, as models often miscount."""
    is_in_hunk = False
    for at, line in enumerate(lines):
        starts = [each[:4] for each in lines[at : at + 3]]
        if _HUNK.match(line):
            is_in_hunk = True
            yield "hunk", line
        elif is_in_hunk and line[0] in " +-\\\r\n" and starts != ["--- ", "+++ ", "@@ -"]:
            yield line[0] if line[0] in "+-" else "", line
        else:
            is_in_hunk = False
            yield "header" if line.startswith(_HEADERS) else "", line
