"""Rewrites an ECMA-262 pattern, as JSON Schema has them, for the validator's backtracking engine.

That engine refuses some of the syntax, such as `[\\w-.]`, and gives other parts another meaning:
beside a look-around, its `\\d` takes the digits of every script. The validator's process loads this
module, so it imports no project code.
"""

import re
from collections.abc import Iterator
from typing import Any

Ranges = list[tuple[int, int]]

_LAST = 0x10FFFF
_SHORTHANDS: dict[str, Ranges] = {
    "d": [(0x30, 0x39)],
    "w": [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)],
    "s": [
        (0x09, 0x0D), (0x20, 0x20), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A),
        (0x2028, 0x2029), (0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF),
    ],
}  # fmt: skip
_CONTROLS = {"b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
# The engine repeats no group that is empty or only a look-around, so each group starts with this.
_EMPTY = "a{0}"
_WORD = "[0-9A-Z_a-z]"
_REWRITTEN = {
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    # pydantic copies a Python pattern as it is, with these anchors.
    r"\A": r"\A",
    r"\Z": r"\z",
    r"\z": r"\z",
    **{bracket: f"\\{bracket}" for bracket in "]{}"},
}

_HEX = "[0-9A-Fa-f]"
_ESCAPE = (
    rf"\\(?:u[Dd][89ABab]{_HEX}{{2}}\\u[Dd][C-Fc-f]{_HEX}{{2}}|u{_HEX}{{4}}|u\{{{_HEX}+\}}"
    rf"|x{_HEX}{{2}}|c[A-Za-z]|[pP]\{{[^}}]*\}}|[0-3][0-7]{{0,2}}|[4-7][0-7]?|.)"
)
_MEMBER = re.compile(f"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<group>\((?!\?)|\(\?P?<(?P<name>[\w$]+)>)|\(\?:"
    r"|\\k<(?P<named>[\w$]+)>|\(\?P=(?P<python_named>\w+)\)|\\(?P<numbered>[1-9][0-9]?)(?![0-9])"
    rf"|\[(?P<negated>\^?)(?P<members>(?:\\.|[^\]\\])*)\]|\{{[0-9]+,?[0-9]*\}}|{_ESCAPE}|.",
    re.DOTALL,
)
_DOT_TAKES_ALL = re.compile(r"\(\?[a-z]*s[a-z]*[:)]")
_DATA = ("const", "enum", "default", "examples")
_BY_NAME = ("properties", "$defs", "definitions", "dependentSchemas", "dependencies")


def translate(pattern: str) -> str:
    """Return a pattern that matches the same texts. What is broken stays broken."""
    tokens = list(_TOKEN.finditer(pattern))
    if any(token[0] == "[" for token in tokens):  # The end of a later class would close this one.
        return pattern
    groups = [token for token in tokens if token["group"]]
    by_key = {
        key: each for n, each in enumerate(groups, 1) for key in (str(n), each["name"]) if key
    }
    referred = {by_key.get(_reference(token)) for token in tokens}
    # After a look-ahead, `jsonschema_rs` hands a pattern to the engine without changes of its own.
    parts, closers = ["(?=)"], []
    for token in tokens:
        text = token[0]
        if group := by_key.get(_reference(token)):
            parts.append(_back_reference(token, group))
        elif token in referred:
            parts.append(f"(?<group{token.start()}>(?<marker{token.start()}>)(?:")
            closers.append("))")
        elif token["group"] or text in ("(", "(?:"):
            parts.append(text if text == "(" else f"(?:{_EMPTY}")
            closers.append(")")
        elif text == ")" and closers:
            parts.append(closers.pop())
        elif token["members"] is not None:
            parts.append(_class(token["members"], is_negated=bool(token["negated"])))
        elif text == "." and not _DOT_TAKES_ALL.search(pattern):
            parts.append(_class(r"\n\r\u2028\u2029", is_negated=True))
        elif text in _REWRITTEN or not re.fullmatch(_ESCAPE, text, re.DOTALL):
            parts.append(_REWRITTEN.get(text, text))
        else:
            parts.append(_class(text, is_negated=False))
    return "".join(parts)


def holders(schema: Any) -> Iterator[dict[str, Any]]:
    """Yield each object that may hold patterns. A reference can lead under an unknown keyword."""
    if isinstance(schema, list):
        for each in schema:
            yield from holders(each)
    elif isinstance(schema, dict):
        yield schema
        for word, value in schema.items():
            if word in (*_BY_NAME, "patternProperties") and isinstance(value, dict):
                yield from holders(list(value.values()))
            elif word not in _DATA:
                yield from holders(value)


def _reference(token: re.Match[str]) -> str:
    return token["numbered"] or token["named"] or token["python_named"] or ""


def _back_reference(token: re.Match[str], group: re.Match[str]) -> str:
    """Match the group's text, or the empty text if its marker shows that it has taken no part."""
    if group.start() > token.start():
        return f"(?:{_EMPTY})"
    return rf"(?:\k<group{group.start()}>|(?!\k<marker{group.start()}>))"


def _class(members: str, *, is_negated: bool) -> str:
    parts = []
    for first, last in _MEMBER.findall(members):
        low, high = _atom(first), _atom(last or first)
        if isinstance(low, int) and isinstance(high, int):
            parts.append(_written([(low, high)]))
        else:  # Beside a set of characters, a hyphen stands for itself.
            atoms = (low, ord("-"), high) if last else (low,)
            parts += [_written([(each, each)]) if isinstance(each, int) else each for each in atoms]
    if not (written := "".join(parts)):
        written, is_negated = _written([(0, _LAST)]), not is_negated
    return f"[{'^' * is_negated}{written}]"


def _atom(text: str) -> int | str:
    """Return one character as its code, and a set of characters as the members of a class."""
    if len(text) == 1:
        return ord(text)
    letter, rest = text[1], text[2:]
    if ranges := _SHORTHANDS.get(letter.lower()):
        return _written(ranges if letter.islower() else _complement(ranges))
    if letter in "01234567":
        return int(text[1:], 8)
    if not rest:
        return _CONTROLS.get(letter, ord(letter))
    if letter in "pP":
        return text
    if letter == "c":
        return ord(rest) % 32
    high, _, low = rest.strip("{}").partition(r"\u")
    if low:
        return 0x10000 + (int(high, 16) - 0xD800) * 0x400 + int(low, 16) - 0xDC00
    return int(high, 16)


def _complement(ranges: Ranges) -> Ranges:
    starts, ends = [0, *(last + 1 for _, last in ranges)], [*(n - 1 for n, _ in ranges), _LAST]
    return list(zip(starts, ends, strict=True))


def _written(ranges: Ranges) -> str:
    """Write ranges without the halves of surrogate pairs, which no content holds."""
    halves = range(0xD800, 0xE000)
    clipped = [
        (0xE000 if first in halves else first, 0xD7FF if last in halves else last)
        for first, last in ranges
        if first not in halves or last not in halves
    ]
    return "".join(rf"\u{{{first:x}}}-\u{{{last:x}}}" for first, last in clipped)
