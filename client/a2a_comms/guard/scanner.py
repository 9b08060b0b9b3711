"""Puts any bytes through the screen or the wall, for `a2a guard scan`."""

import io
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TextIO

from a2a_comms.guard.checks.screen import Label, screen
from a2a_comms.guard.checks.wall import Wall
from a2a_comms.protocol import decoding, exact_json

Check = Callable[[object], list[Label]]
Warn = Callable[[str], None]

_MAX_CHARACTERS = 16 * 1024 * 1024
_UNREAD = Label("unread", "$", "It has more than 16 Mi characters, so it was not read.")


def inbound(*, strict: bool) -> Check:
    return lambda value: screen(value, strict=strict).labels


def outbound(policy_file: Path) -> Check:
    from a2a_comms.guard.broker.core import Broker
    from a2a_comms.guard.policy import loading

    wall = Wall()
    if loading.locate(policy_file).exists():
        with Broker.open(policy_file) as broker:
            wall = broker.wall

    def check(value: object) -> list[Label]:
        finding, _ = wall.check_outbound(value)
        return [Label(finding.rule, "$", finding.reason)] if finding else []

    return check


def scan_whole(stream: BinaryIO, check: Check) -> list[Label]:
    for reader in _readings(stream):
        text = reader.read(_MAX_CHARACTERS + 1)
        if len(text) > _MAX_CHARACTERS:
            return [_UNREAD]
        parsed = _parsed(text)
        if labels := check(parsed if isinstance(parsed, dict | list) else text):
            return labels
    return []


def scan_lines(stream: BinaryIO, check: Check, warn: Warn) -> Iterator[list[Label]]:
    """Yield each line's labels. Clean input that looks like UTF-16 is also scanned as UTF-8."""
    readings, is_clean = _readings(stream), True
    for labels in _scan_reader(next(readings), check, warn):
        is_clean &= not labels
        yield labels
    for reader in readings if is_clean else ():
        yield from filter(None, _scan_reader(reader, check, lambda why: None))


def _scan_reader(reader: TextIO, check: Check, warn: Warn) -> Iterator[list[Label]]:
    for number, line in enumerate(iter(lambda: reader.readline(_MAX_CHARACTERS + 1), ""), 1):
        if len(line) > _MAX_CHARACTERS:
            while line and not line.endswith("\n"):
                line = reader.readline(_MAX_CHARACTERS)
            yield [_UNREAD]
        elif line.strip():
            match _parsed(line):
                case {"text": text}:
                    yield check(text)
                case _:
                    warn(f'line {number} is not {{"text": ...}}. It was screened as it is.')
                    yield check(line)


def _readings(stream: BinaryIO) -> Iterator[TextIO]:
    """Yield the stream as text, once for each way in which its recipient might read it.

    One leading NUL makes UTF-8 look like UTF-16 without a byte-order mark, which would hide it
    from the screen. So input that looks like that is screened as UTF-8 too.
    """
    if isinstance(stream, io.BufferedReader):
        start = stream.peek(4)[:4]
    else:
        start = stream.read(4)
        stream.seek(0)
    encoding = decoding.stream_encoding(start)
    if not encoding.endswith(("-be", "-le")):
        yield from _as_text(stream, encoding)
        return
    with TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        for each in (encoding, "utf-8"):
            copy.seek(0)
            yield from _as_text(copy, each)


def _as_text(stream: BinaryIO, encoding: str) -> Iterator[TextIO]:
    reader = io.TextIOWrapper(stream, encoding, "replace")
    try:
        yield reader
    finally:
        reader.detach()  # the stream is the caller's to close


def _parsed(text: str) -> Any:
    """Return None unless the text is JSON. A repeated key would hide its first value."""
    try:
        return json.loads(decoding.without_marks(text), object_pairs_hook=exact_json.unique_keys)
    except (ValueError, RecursionError):
        return None
