"""Colouring code with Pygments. Code that cannot be coloured within the limits stays plain.

Some of Pygments' patterns take quadratic time or worse, and a running match cannot be stopped. So
only measured lexers are used, each sees a short window at a time, and the time is checked between
tokens. tests/bench/markdown.py measures them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from operator import itemgetter

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name

from a2a.dashboard import text
from a2a.dashboard.markdown.limits import TimeLimit, Unformattable

WINDOW = 2000
MAX_CHARACTERS = 100_000  # The time for one text's code stops growing at this length.

#: These are the lexers by Pygments' name, each with the other names that a fence may give it.
LANGUAGES = {
    "bash": "sh shell zsh",
    "c": "h",
    "console": "shell-session",
    "cpp": "c++",
    "csharp": "c# cs",
    "css": "",
    "diff": "patch",
    "docker": "dockerfile",
    "go": "golang",
    "graphql": "",
    "hcl": "terraform tf",
    "html": "",
    "ini": "cfg",
    "java": "",
    "javascript": "js",
    "json": "jsonc jsonl",
    "jsx": "",
    "kotlin": "kt",
    "lua": "",
    "make": "makefile",
    "nginx": "",
    "php": "",
    "powershell": "ps1 pwsh",
    "protobuf": "proto",
    "python": "py python3",
    "r": "",
    "ruby": "rb",
    "rust": "rs",
    "scala": "",
    "sql": "mysql postgres postgresql sqlite",
    "swift": "",
    "toml": "",
    "tsx": "",
    "typescript": "ts",
    "xml": "svg",
    "yaml": "yml",
}
_NAMES = {alias: name for name, others in LANGUAGES.items() for alias in (name, *others.split())}

# Pygments' own short names for these kinds of token are the classes in reading.css.
_COLOURED = (
    token.Comment,
    token.Keyword,
    token.Operator.Word,
    token.String,
    token.Number,
    token.Name.Attribute,
    token.Name.Builtin,
    token.Name.Class,
    token.Name.Decorator,
    token.Name.Function,
    token.Name.Tag,
    token.Name.Variable,
    token.Generic.Deleted,
    token.Generic.Inserted,
    token.Generic.Prompt,
)
_MAY_SPAN_LINES = ("c", "s")
# The slowest patterns are slow on a long run of spaces or of letters.
_LONG_RUN = re.compile(r"(?<!\s)\s{100}|(?<!\w)\w{200}")

Piece = tuple[str, str]  # This is a class, which may be empty, and some code.


class Highlighter:
    """Colours the blocks of one text, which share one time limit."""

    def __init__(self, characters: int) -> None:
        self._limit = TimeLimit(min(characters, MAX_CHARACTERS))

    def render(self, code: str, language: str) -> str:
        pieces: list[Piece] = []
        if name := _NAMES.get(language.lower()):
            with suppress(Unformattable):
                for window in self._windows(code, name):
                    pieces += window
        pieces.append(("", code[sum(len(words) for _, words in pieces) :]))
        return "".join(_spans(pieces))

    def _windows(self, code: str, name: str) -> Iterator[list[Piece]]:
        start = 0
        while start < len(code):
            self._limit.check()
            window = code[start : start + WINDOW]
            pieces = self._lex(window, _lexer(name))
            if start + WINDOW < len(code):
                pieces = _up_to_a_line_end(pieces)
            start += sum(len(words) for _, words in pieces)
            yield pieces

    def _lex(self, window: str, lexer: Lexer) -> list[Piece]:
        pieces = []
        if not _LONG_RUN.search(window):
            # Unlike `get_tokens`, this does not trim the code or change its line ends.
            for _, kind, words in lexer.get_tokens_unprocessed(window):
                self._limit.check()
                pieces.append((_class_of(kind), words))
        # Some lexers drop what they do not understand.
        is_whole = "".join(words for _, words in pieces) == window
        return pieces if is_whole else [("", window)]


def _up_to_a_line_end(pieces: list[Piece]) -> list[Piece]:
    """Cut in the window's second half, so that the next starts outside any string or comment."""
    length, count = 0, len(pieces)
    for number, (kind, words) in enumerate(pieces, 1):
        length += len(words)
        if length > WINDOW // 2 and words.endswith("\n") and kind not in _MAY_SPAN_LINES:
            count = number
    return pieces[:count]


def _spans(pieces: list[Piece]) -> Iterator[str]:
    for kind, run in groupby(pieces, itemgetter(0)):
        html = text.marked("".join(words for _, words in run))
        yield f'<span class="{kind}">{html}</span>' if kind and html else html


@cache
def _lexer(name: str) -> Lexer:
    return find_lexer_class_by_name(name)(startinline=True)  # PHP then needs no opening tag.


@cache
def _class_of(kind: tuple[str, ...]) -> str:
    parents = (each for each in _COLOURED if kind[: len(each)] == each)
    return next((token.STANDARD_TYPES[each] for each in parents), "")
