"""Calling our SQL functions from the event loop, over psycopg's pool.

This is for the calls that every request makes, since a change of thread costs more than they do.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any, Self

import psycopg
from django.db import InternalError, NotSupportedError, ProgrammingError, connection
from psycopg.rows import dict_row
from psycopg.types.string import TextLoader
from psycopg_pool import AsyncConnectionPool, PoolClosed

from core import connections, db
from core.refusals import SetupError

MOST_CONNECTIONS = 100  # The request queue lets fewer requests than this run at once.

_pools: "dict[asyncio.AbstractEventLoop, _Pool]" = {}


async def call_rows(
    function: str, /, *arguments: Any, select: str = "*", **named: Any
) -> list[db.Row]:
    """Do what `db.call_rows` does, in a transaction of its own."""
    statement = db.statement(function, select, arguments, named)
    # A migration may have voided a prepared statement, or a failover made the server read-only.
    with suppress(InternalError, NotSupportedError, ProgrammingError):
        return await _execute(*statement)
    await close()
    return await _execute(*statement)


async def call_row(function: str, /, *arguments: Any) -> db.Row | None:
    return next(iter(await call_rows(function, *arguments)), None)


async def close(failure: Exception | None = None) -> None:
    """Close the running loop's pool, so that the next call opens another.

    Calls that are under way finish. Those that wait for a connection raise `failure`, if given.
    """
    if pool := _pools.pop(asyncio.get_running_loop(), None):
        pool.failure = failure
        await pool.close(timeout=0)


async def _execute(sql: str, values: list[Any]) -> list[db.Row]:
    try:
        pool, taken = await _take_connection()
        try:
            await taken.shared_cursor.execute(sql, values, prepare=taken.may_prepare)
            connections.note_if_read_only(taken)
            return await taken.shared_cursor.fetchall()
        finally:
            await pool.putconn(taken)
            if pool.is_outdated and not pool.closed:
                await close()
    except psycopg.Error as error:
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            connections.note_read_only()
        with connection.wrap_database_errors:
            raise


async def _take_connection() -> "tuple[_Pool, _Connection]":
    loop = asyncio.get_running_loop()
    while True:
        if (pool := _pools.get(loop)) is None or pool.is_outdated:
            await close()
            pool = _pools.setdefault(loop, _Pool())
            await pool.open()
        try:
            taken = await pool.getconn()
        except PoolClosed:
            if pool.failure:
                raise pool.failure from None
            continue
        if not connections.was_ended(taken):
            return pool, taken
        await taken.close()
        await pool.putconn(taken)


class _Connection(psycopg.AsyncConnection[Any]):
    may_prepare: bool
    shared_cursor: psycopg.AsyncCursor[db.Row]  # A new cursor for each call would double its cost.

    @classmethod
    async def connect(cls, *arguments: Any, **options: Any) -> Self:
        """Report a failure at once. Left alone, the pool would retry while requests wait."""
        try:
            opened = await super().connect(*arguments, **options)
            await opened._set_up()
        except (psycopg.Error, SetupError) as error:
            await close(error)
            raise
        return opened

    async def cancel_safe(self, *, timeout: float = 0) -> None:
        """End a call that has timed out. Asking a server that hangs would delay the refusal."""
        await self.close()

    async def _set_up(self) -> None:
        connections.require_safe(*await self._first_row(connections.SAFETY_QUERY))
        # A pooler answers with a made-up process id, and may not keep a prepared statement.
        (process_id,) = await self._first_row("SELECT pg_backend_pid()")
        self.may_prepare = process_id == self.info.backend_pid
        if self.may_prepare:
            # This has PostgreSQL give up a call whose connection was closed while it waited for a
            # lock. Windows lacks the setting.
            with suppress(psycopg.DataError):
                await self.execute("SET client_connection_check_interval = '1s'")
        self.adapters.register_loader("jsonb", TextLoader)  # Django's connections do the same.
        self.shared_cursor = self.cursor(row_factory=dict_row)

    async def _first_row(self, sql: str) -> tuple[Any, ...]:
        return await (await self.execute(sql)).fetchone() or ()


class _Pool(AsyncConnectionPool[_Connection]):
    failure: Exception | None = None

    def __init__(self) -> None:
        options = connection.get_connection_params() | {"autocommit": True}
        for djangos_own in ("context", "cursor_factory", "prepare_threshold"):
            del options[djangos_own]
        super().__init__(
            connection_class=_Connection,
            kwargs=options,
            open=False,
            min_size=0,
            max_size=MOST_CONNECTIONS,
        )
        self.opened_at = time.monotonic()

    @property
    def is_outdated(self) -> bool:
        return connections.may_be_read_only(self.opened_at)
