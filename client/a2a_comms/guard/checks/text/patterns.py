"""Regular expressions (RE2) over UTF-8 bytes, which take linear time on any input."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar

import re2

T = TypeVar("T")


def _options(*, unicode: bool) -> Any:
    options = re2.Options()
    options.never_capture = True
    options.log_errors = False
    options.max_mem = 24 << 20
    if not unicode:  # in Latin-1 a class matches one byte, which makes a far smaller automaton
        options.encoding = re2.Options.Encoding.LATIN1
    return options


class Pattern:
    """A pattern that is compiled on first use, so that a command pays only for its own checks."""

    def __init__(self, source: str, *, unicode: bool = False) -> None:
        self.source, self._unicode = source, unicode

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.source.encode(), _options(unicode=self._unicode))

    def occurs_in(self, text: bytes) -> bool:
        return self._compiled.search(text) is not None

    def spans(self, text: bytes) -> Iterator[tuple[int, int]]:
        return (match.span() for match in self._compiled.finditer(text))

    def all_in(self, text: bytes) -> list[bytes]:
        return [text[start:end] for start, end in self.spans(text)]


class Patterns(Generic[T]):
    """A set of patterns, each with a value, that are all tried in one pass."""

    def __init__(self, rules: Iterable[tuple[T, str]], *, unicode: bool = False) -> None:
        self.rules, self._unicode = list(rules), unicode

    @cached_property
    def _compiled(self) -> Any:
        compiled = re2.Set.SearchSet(_options(unicode=self._unicode))
        for _, source in self.rules:
            compiled.Add(source.encode())
        compiled.Compile()
        return compiled

    def found_in(self, text: bytes) -> list[T]:
        """Return the values of the patterns that match, each once, in the order of the rules."""
        matched = sorted(self._compiled.Match(text) or ())
        return list(dict.fromkeys(self.rules[index][0] for index in matched))
