"""Calling our SQL functions, and the health of a thread's connection."""

import asyncio
import selectors
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextvars import copy_context
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.pq.abc import PGconn

from core.refusals import SetupError
from core.schema import rules

T = TypeVar("T")

OLDEST_POSTGRESQL = 15

_read_only_seen_at = float("-inf")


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


def may_be_read_only(libpq: PGconn, opened_at: float) -> bool:
    """Whether to give an open connection up, since a new one may reach a new primary.

    PostgreSQL reports these two settings with each answer. A connection that has been idle has not
    heard yet, so what one finds holds for all that were opened before.
    """
    reported = libpq.parameter_status
    if b"on" in (reported(b"default_transaction_read_only"), reported(b"in_hot_standby")):
        note_read_only()
    return opened_at <= _read_only_seen_at


def note_read_only() -> None:
    global _read_only_seen_at
    _read_only_seen_at = time.monotonic()


def drop_dead_connection(**_: Any) -> None:
    """Before a request or a task, close a connection that was ended or has become read-only.

    An idle connection has something to read only if it was ended, so this costs no round trip.
    """
    wrapper = connections[DEFAULT_DB_ALIAS]
    live = wrapper.connection
    if live is None or wrapper.in_atomic_block:
        return
    if not (live.closed or may_be_read_only(live.pgconn, vars(wrapper)["opened_at"])):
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


def note_opening(connection: BaseDatabaseWrapper, **_: Any) -> None:
    vars(connection)["opened_at"] = time.monotonic()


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
