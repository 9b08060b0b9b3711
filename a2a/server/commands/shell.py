"""What the operator's commands share: who is acting, and how results are shown."""

import getpass
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

import click

from a2a_comms.terminal import layout, output, wording
from access.one_time_links import Link
from core.actors import Actor, Kind
from core.times import stored_time

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")


def actor() -> Actor:
    """Whoever can run this command can read the data folder, and so is an admin."""
    try:
        name = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Actor(Kind.SHELL, name, request_id=str(uuid4()), is_admin=True)


def show_rows(rows: Sequence[Mapping[str, Any]], as_json: bool, *, if_empty: str) -> None:
    """JSON, tab-separated lines for a pipe, or a table for a person."""
    if as_json:
        output.print_json({"data": [{k: _plain(v) for k, v in row.items()} for row in rows]})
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


def _plain(value: Any) -> Any:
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
