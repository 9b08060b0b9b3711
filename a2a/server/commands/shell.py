"""What the commands share: who is acting, how secrets are read, and how results are shown."""

import getpass
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

import click

from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import layout, output, wording
from access.one_time_links import Link
from core.actors import Actor, Kind
from core.times import stored_time

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")


def actor() -> Actor:
    """Return the person at the shell, who can read the data folder and so counts as an admin."""
    try:
        name = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Actor(Kind.SHELL, name, request_id=str(uuid4()), is_admin=True)


def prompt_secret(name: str, *, confirm: bool) -> str:
    if not output.is_interactive():
        raise click.UsageError(f"There is no terminal to ask on. Use --{name}-stdin.")
    return str(click.prompt(name.title(), hide_input=True, confirmation_prompt=confirm, err=True))


def decode_secret(name: str, data: bytes) -> str:
    try:
        return decoding.decode(data, f"The {name}").rstrip("\r\n")
    except InvalidInput as error:
        raise click.UsageError(error.message) from None


def show_rows(rows: Sequence[Mapping[str, Any]], as_json: bool, *, if_empty: str = "") -> None:
    """Print rows as JSON, as tab-separated lines for a pipe, or as a table for a person."""
    if as_json:
        output.print_json({"data": [{k: _json_value(v) for k, v in row.items()} for row in rows]})
    elif not output.is_terminal():
        output.print_rows([list(row.values()) for row in rows])
    elif not rows:
        output.note(if_empty)
    else:
        headings = [name.removesuffix("_at").replace("_", " ") for name in rows[0]]
        cells = [[_cell(name, value) for name, value in row.items()] for row in rows]
        layout.table(headings, cells, wrap=("details", "agents", "operators", "teams"))


def show_link(link: Link, as_json: bool, advice: str, **about: str) -> None:
    if as_json:
        output.print_json({**about, "url": link.url, "expires_at": stored_time(link.expires_at)})
        return
    output.note(f"{advice} It works once, and expires {wording.relative(link.expires_at)}.")
    output.say(link.url)


def _json_value(value: Any) -> Any:
    if isinstance(value, datetime):
        return stored_time(value)
    return str(value) if isinstance(value, UUID) else value


def _cell(name: str, value: Any) -> layout.Cell:
    match value:
        case _ if name == "status":
            return layout.state(value)
        case None | False:
            return None
        case True:
            return "yes"
        case datetime():
            return wording.relative(value)
        case UUID():
            return str(value)[:8]
        case tuple() | list():
            return ", ".join(value)
        case dict():
            return " ".join(f"{key}={_cell('', each) or each}" for key, each in value.items())
    return str(value)
