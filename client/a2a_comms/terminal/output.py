"""Plain output. Whatever passes through here is made safe to show."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

import click

from a2a_comms import safe_text


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def is_stderr_a_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and is_terminal()


def print_json(value: object, *, one_line: bool = False) -> None:
    # It is written as bytes, because JSON is UTF-8 whatever the locale is.
    click.echo(safe_text.as_json(value, indent=is_terminal() and not one_line).encode())


def print_rows(rows: Iterable[Sequence[object]]) -> None:
    for row in rows:
        click.echo("\t".join(map(_cell, row)).encode())


def print_text(text: str) -> None:
    """Print a text with its tabs and line ends, and end it with a line break."""
    safe = "\r\n".join(map(safe_text.visible, text.split("\r\n")))
    click.echo(safe.removesuffix("\n").encode())


def say(text: str, colour: str | None = None) -> None:
    """Print one line of a result, for a person to read."""
    click.echo(_paint(safe_text.one_line(text), fg=colour))


def note(text: str) -> None:
    _to_stderr(_paint(safe_text.one_line(text), dim=True))


def warn(text: str) -> None:
    _to_stderr(f"{_paint('Warning:', fg='yellow')} {safe_text.one_line(text)}")


def error(text: str) -> None:
    _to_stderr(f"{_paint('Error:', fg='red')} {safe_text.one_line(text)}")


def command_to_paste(line: str) -> None:
    # It is written as bytes, so that no character is replaced by an escape.
    _to_stderr(os.fsencode(safe_text.one_line(line)))


def error_as_json(value: object) -> None:
    _to_stderr(safe_text.as_json(value).encode())


def tolerate_unencodable_text() -> None:
    """Let a terminal that is not set to UTF-8 show escapes where it would otherwise fail."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


def abandon_stdout() -> None:
    """After a failed write, keep Python from failing again as it flushes on exit."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return value.isoformat()
        case bool() | dict() | list():
            return safe_text.as_json(value)
        case tuple():
            return ",".join(map(_cell, value))
    return safe_text.one_line(str(value))


def _paint(text: str, *, fg: str | None = None, dim: bool | None = None) -> str:
    if os.environ.get("NO_COLOR") or not (fg or dim):
        return text
    return click.style(text, fg=fg, dim=dim)


def _to_stderr(text: str | bytes) -> None:
    # A warning that nobody can read must not stop the command.
    with suppress(OSError):
        # A status line replaces sys.stderr to keep itself below other output. Left to find the
        # stream itself, click would write past that.
        click.echo(text, sys.stderr if isinstance(text, str) else None, err=True)
