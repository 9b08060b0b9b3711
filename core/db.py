"""Calling our SQL functions, and the health of a thread's connection."""

import asyncio
import selectors
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextvars import copy_context
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from core import rules
from core.refusals import SetupError

T = TypeVar("T")

OLDEST_POSTGRESQL = 15


def statement(function: str, placeholders: Iterable[str]) -> str:
    """The call of `a2a.<function>`, which waits for a migration and fails after a later one."""
    return f"SELECT * FROM {rules.release_view()}, a2a.{function}({', '.join(placeholders)})"  # noqa: S608


def call_rows(function: str, *arguments: Any) -> list[tuple[Any, ...]]:
    """Call `a2a.<function>`, in one round trip."""
    with connection.cursor() as cursor:
        cursor.execute(statement(function, ["%s"] * len(arguments)), arguments)
        rows: list[tuple[Any, ...]] = cursor.fetchall()
    return rows


def call_row(function: str, *arguments: Any) -> tuple[Any, ...] | None:
    return next(iter(call_rows(function, *arguments)), None)


def call(function: str, *arguments: Any) -> Any:
    """Call `a2a.<function>`, which gives one value."""
    row = call_row(function, *arguments)
    return row[0] if row else None


def drop_dead_connection(**_: Any) -> None:
    """Before a request or a task, let go of a connection that the database has hung up on.

    An idle connection has something to read only if it was ended, so this costs no round trip.
    """
    wrapper = connections[DEFAULT_DB_ALIAS]
    live = wrapper.connection
    if live is None or wrapper.in_atomic_block:
        return
    if not live.closed:
        with selectors.PollSelector() as selector:
            selector.register(live.fileno(), selectors.EVENT_READ)
            if not selector.select(timeout=0):
                return
    wrapper.close()


async def in_thread(threads: Executor | None, function: Callable[..., T], *arguments: Any) -> T:
    """Use the database from an event loop. With no threads given, the loop's own are used."""

    def run() -> T:
        drop_dead_connection()
        return function(*arguments)

    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, run)


def refuse_unsafe_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Run on every new connection, so that no process ever serves under a role that sees all."""
    if connection.alias != DEFAULT_DB_ALIAS:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT rolname, rolsuper OR rolbypassrls,"
            " current_setting('default_transaction_isolation'),"
            " current_setting('server_version_num')::int / 10000,"
            " current_setting('server_encoding')"
            " FROM pg_roles WHERE rolname = current_user"
        )
        role, bypasses, isolation, version, encoding = cursor.fetchone()
    if bypasses:
        fault = (
            f"The database role {role!r} bypasses row-level security. Put a role without SUPERUSER "
            "or BYPASSRLS in DATABASE_URL, and the tables' owner in A2A_MIGRATION_DATABASE_URL."
        )
    elif isolation != "read committed":
        fault = (
            f"Transactions default to {isolation}, under which a write can miss the kill switch. "
            f"Run: ALTER ROLE {role} SET default_transaction_isolation = 'read committed'"
        )
    elif version < OLDEST_POSTGRESQL:
        fault = f"This is PostgreSQL {version}; {OLDEST_POSTGRESQL} or newer is needed."
    elif encoding != "UTF8":
        fault = f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'."
    else:
        return
    connection.close()
    raise SetupError(fault)
