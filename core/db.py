"""Calling our SQL functions from a thread. async_db.py does the same from the event loop."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextvars import copy_context
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import connection
from psycopg.rows import dict_row

from core.connections import drop_dead_connection
from core.schema import rules

T = TypeVar("T")

Row = dict[str, Any]


class Statement(NamedTuple):
    sql: str
    values: list[Any]


def call_rows(function: str, /, *arguments: Any, select: str = "*", **named: Any) -> list[Row]:
    """Call `a2a.<function>` in one round trip, and return the columns that `select` lists.

    An argument that is a tuple stands for a value of a composite type, such as `a2a.actor`.
    """
    with connection.cursor() as cursor:
        cursor.cursor.row_factory = dict_row
        cursor.execute(*statement(function, select, arguments, named))
        rows: list[Row] = cursor.fetchall()
    return rows


def call_row(function: str, /, *arguments: Any, **named: Any) -> Row | None:
    return next(iter(call_rows(function, *arguments, **named)), None)


def call(function: str, /, *arguments: Any, **named: Any) -> Any:
    """Call `a2a.<function>`, which returns one value."""
    return call_rows(function, *arguments, **named)[0][function]


def statement(
    function: str, select: str, arguments: Sequence[Any], named: Mapping[str, Any]
) -> Statement:
    """The SQL of a call, and its parameters."""
    widths, values = _flattened([*arguments, *named.values()])
    return Statement(_sql(function, select, _slots(widths, tuple(named))), values)


def bulk_statement(
    function: str, select: str, row_type: str, rows: Sequence[Sequence[Any]]
) -> Statement:
    """The same for a function whose one argument is an array of rows of `a2a.<row_type>`."""
    flat = [_flattened(row) for row in rows]
    listed = ", ".join(f"ROW({_slots(widths, ())})::a2a.{row_type}" for widths, _ in flat)
    values = [value for _, of_row in flat for value in of_row]
    return Statement(_sql(function, select, f"ARRAY[{listed}]"), values)


def _flattened(arguments: Sequence[Any]) -> tuple[tuple[int, ...], list[Any]]:
    """Make each field of a tuple a parameter of its own, which psycopg converts much faster."""
    values: list[Any] = []
    widths = []
    for argument in arguments:
        fields = argument if type(argument) is tuple else (argument,)
        values += fields
        widths.append(len(fields))
    return tuple(widths), values


@cache
def _slots(widths: tuple[int, ...], names: tuple[str, ...]) -> str:
    labels = [""] * (len(widths) - len(names)) + [f"{name} => " for name in names]
    slots = (f"({', '.join(['%s'] * width)})" for width in widths)
    return ", ".join(map(str.__add__, labels, slots))


@cache
def _sql(function: str, select: str, slots: str) -> str:
    # Naming the release's view makes the call wait for a migration, and fail after a later one.
    return f"SELECT {select} FROM {rules.release_view()}, a2a.{function}({slots})"  # noqa: S608


async def in_thread(threads: Executor | None, function: Callable[..., T], *arguments: Any) -> T:
    """Run a function that uses the ORM from an event loop, by default in the loop's own threads."""

    def run() -> T:
        drop_dead_connection()
        return function(*arguments)

    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, run)
