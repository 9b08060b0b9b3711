"""Prints the demo's steps."""

import os
import textwrap
from collections.abc import Callable
from typing import Any

import click

from a2a_comms import Refused
from core.refusals import SetupError

WIDTH = 100


class DemoFailed(SetupError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The demo failed: {reason}")


def heading(text: str) -> None:
    click.echo(f"\n{_styled(text, bold=True)}")


def line(who: str, text: str, colour: str | None = None) -> None:
    for index, part in enumerate(textwrap.wrap(text, WIDTH - 14)):
        label = "" if index else who
        click.echo(f"  {_styled(f'{label:<12}', fg='cyan')}{_styled(part, fg=colour)}")


def refused(who: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except Refused as error:
        refusal(who, error.status, error.code, error.message)
    else:
        raise DemoFailed(f"a request by {who} should have been refused.")


def refusal(who: str, status: int, code: str, message: str) -> None:
    line(who, f"{status} {code}", "red")
    line("", message)


def _styled(text: str, **style: Any) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, **style)
