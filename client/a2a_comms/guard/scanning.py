"""Gives a verdict on any bytes, for `a2a guard scan`."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from a2a_comms.guard.checks.screen import Label, screen
from a2a_comms.guard.checks.wall import Wall

Judge = Callable[[object], list[Label]]

_MOST = 16 * 1024 * 1024
_START = 256
_UNREAD = Label("unread", "$", "It has more than 16 Mi characters, so it was not read.")


def inbound(*, strict: bool) -> Judge:
    return lambda value: screen(value, strict=strict).labels


def outbound(policy_file: Path) -> Judge:
    from a2a_comms.guard.broker.core import Broker
    from a2a_comms.guard.policy import loading

    wall = Wall()
    if loading.locate(policy_file).exists():
        with Broker.open(policy_file) as broker:
            wall = broker.wall

    def judge(value: object) -> list[Label]:
        finding, _ = wall.check_outbound(value)
        return [Label(finding.rule, "$", finding.reason)] if finding else []

    return judge


def whole(stream: BinaryIO, judge: Judge) -> list[Label]:
    with _as_text(stream) as reader:
        text = reader.read(_MOST + 1)
    if len(text) > _MOST:
        return [_UNREAD]
    parsed = _parsed(text)
    return judge(parsed if isinstance(parsed, dict | list) else text)


def by_line(stream: BinaryIO, judge: Judge, warn: Callable[[str], None]) -> Iterator[list[Label]]:
    with _as_text(stream) as reader:
        for number, line in enumerate(iter(lambda: reader.readline(_MOST + 1), ""), 1):
            if len(line) > _MOST:
                while line and not line.endswith("\n"):
                    line = reader.readline(_MOST)
                yield [_UNREAD]
            elif line.strip():
                match _parsed(line):
                    case {"text": text}:
                        yield judge(text)
                    case _:
                        warn(f'line {number}, is not {{"text": ...}}. It was screened as it is.')
                        yield judge(line)


@contextmanager
def _as_text(stream: BinaryIO) -> Iterator[io.TextIOWrapper]:
    if isinstance(stream, io.BufferedReader):
        start = stream.peek(_START)[:_START]
    else:
        start = stream.read(_START)
        stream.seek(0)
    reader = io.TextIOWrapper(stream, _encoding(start), "replace")
    try:
        yield reader
    finally:
        reader.detach()  # the stream is the caller's to close


def _encoding(start: bytes) -> str:
    """One NUL near the start would otherwise have plain text read as UTF-16, and so as noise."""
    encoding = json.detect_encoding(start)
    is_guess = encoding.endswith(("-be", "-le"))
    return "utf-8" if is_guess and start.count(0) < len(start) / 4 else encoding


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that comes twice would hide its first value."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found
