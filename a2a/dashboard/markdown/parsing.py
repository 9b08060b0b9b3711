"""Parsing with markdown-it-py, set up so that it drops nothing and its work is bounded."""

import re
from itertools import count

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from a2a.dashboard.markdown.limits import TimeLimit, Unformattable

MAX_DEPTH = 20  # A level of a list counts twice.
MAX_BLOCK_TOKENS = 100_000

# The parser would trim or replace these hidden characters, so noncharacters stand in for them.
_FRAGILE = "\0\r\x0b\x0c\x1c\x1d\x1e\x1f\x85\u2028\u2029\ufeff"
_STAND_INS = "".join(chr(0xFDD0 + number) for number in range(len(_FRAGILE)))
_PROTECT, _RESTORE = str.maketrans(_FRAGILE, _STAND_INS), str.maketrans(_STAND_INS, _FRAGILE)
_STAND_IN = re.compile(f"[{_STAND_INS}]")
# Markdown would take characters out of these, and a reader would see another number or name.
_LITERAL = re.compile(
    r"(?<=[A-Za-z0-9])\*{1,3}(?=[A-Za-z0-9])"  # 2*3*4
    r"|(?<=/)\*{1,2}(?=[/.])"  # src/**/*.py
    r"|__[a-z][a-z0-9_]{0,40}__"  # __init__.py
    r"|(?:(?<=:)|(?=\\{1,2}[A-Za-z]))\\.(?:\\.|[^\s`*\]\\])*+"  # C:\Users\_x_\*.txt
)
_INTERRUPTED_BLOCKS = ["paragraph", "blockquote", "list"]


def parse(source: str, limit: TimeLimit) -> list[Token]:
    """Return the tokens. Any text that is taken from them must go through `restored`."""
    if _STAND_IN.search(source):
        raise Unformattable
    protected = source.replace("\r\n", "\n").translate(_PROTECT)
    return _PARSER.parse(protected, {"limit": limit, "steps": count()})


def restored(words: str) -> str:
    return words.translate(_RESTORE)


class _Parser(MarkdownIt):
    """Leaves each address as it was written, for links.py to judge and to show."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _check_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Match nothing, but stop a parse that is too deep, too slow or too large."""
    state.env["limit"].check()
    # A table's short rows are filled up, so a small text could make very many cells.
    is_too_large = len(state.tokens) > min(4 * len(state.src), MAX_BLOCK_TOKENS)
    # Some runs of quotes or table rows are read again from each of their lines.
    is_too_slow = next(state.env["steps"]) > 3 * len(state.src) + 100
    if is_too_large or is_too_slow or state.level > MAX_DEPTH:
        raise Unformattable
    return False


def _check_inline(state: StateInline, silent: bool) -> bool:
    state.env["limit"].check()
    if state.level > MAX_DEPTH:
        raise Unformattable
    return False


def _literal(state: StateInline, silent: bool) -> bool:
    if not (found := _LITERAL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _whole_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Match a table, unless a row is wider than its head: the library would drop those cells."""
    tokens_before = len(state.tokens)
    is_table = rules_block.table(state, start, end, silent)
    if silent or not is_table:
        return is_table
    widths = [_width(getLine(state, line)) for line in range(start, state.line)]
    if max(widths) == widths[0]:
        return True
    del state.tokens[tokens_before:]
    state.line = start
    return False


def _width(row: str) -> int:
    cells = escapedSplit(row.strip(" \t"))
    return len(cells) - (cells[0] == "") - (cells[-1] == "")


def _build() -> MarkdownIt:
    # At its own limit of nesting the library skips the rest in silence, so ours comes first.
    parser = _Parser("js-default", {"html": False, "maxNesting": 2 * MAX_DEPTH})
    # A reference's definition is never shown, and each use of it would repeat its address.
    # An entity could spell a character that the source does not show.
    parser.disable(["reference", "entity"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "limits", _check_block, {"alt": _INTERRUPTED_BLOCKS})
    parser.inline.ruler.before("text", "limits", _check_inline)
    parser.inline.ruler.before("escape", "literal", _literal)
    # The first parse fills caches, which threads would otherwise race for.
    parser.parse("a\nb", {"limit": TimeLimit(0), "steps": count()})
    return parser


_PARSER = _build()
