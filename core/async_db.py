"""Calling our SQL functions from the event loop, over psycopg's pool.

This is for the calls that every request makes, since a change of thread costs more than they do.
psycopg connects, pools and converts values. Its cursor and its way of waiting are left out, since
they slow sends by a tenth. docs/internals/performance.md has the figures.
"""

import asyncio
import time
from contextlib import suppress
from functools import cache
from hashlib import sha256
from os import dup
from socket import socket
from typing import Any, Self
from weakref import WeakSet

import psycopg
from django.db import InternalError, NotSupportedError, ProgrammingError, connection
from psycopg import generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader
from psycopg.waiting import Ready, Wait
from psycopg_pool import AsyncConnectionPool, PoolClosed

from core import connections, db
from core.refusals import SetupError

MAX_CONNECTIONS = 100  # The request queue lets fewer requests than this run at once.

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
            return await taken.call(sql, values)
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
        if not taken.closed:
            return pool, taken
        await pool.putconn(taken)


class _Connection(psycopg.AsyncConnection[Any]):
    _answer: "asyncio.Future[None] | None" = None  # It is set while a call waits.

    @classmethod
    async def connect(cls, *arguments: Any, **options: Any) -> Self:
        """Report an outage at once. Left alone, the pool would retry while requests wait."""
        pool: _Pool = options.pop("pool")
        try:
            opened = await super().connect(*arguments, **options)
            await opened._set_up()
        except (psycopg.Error, SetupError) as error:
            # If PostgreSQL only has no room for one more, calls wait for those that are open.
            if not pool.closed and all(each.closed for each in pool.connections):
                await close(error)
            raise
        pool.connections.add(opened)
        return opened

    async def call(self, sql: str, values: list[Any]) -> list[db.Row]:
        """Run one statement through libpq. A fault or a cancellation closes the connection."""
        libpq, convert = self.pgconn, self._transformer
        name, numbered = _for_libpq(sql, len(values))
        parameters = convert.dump_sequence(values, [PyFormat.TEXT] * len(values))
        try:
            if not self._may_prepare:
                libpq.send_query_params(numbered, parameters)
            else:
                if name not in self._columns:
                    libpq.send_prepare(name, numbered)
                    await self._result()
                libpq.send_query_prepared(name, parameters)
            result = await self._result()
        except BaseException:
            self._close_now()
            raise
        connections.note_if_read_only(self)
        if name not in self._columns:
            self._columns[name] = [(result.fname(n) or b"").decode() for n in range(result.nfields)]
        convert.set_pgresult(result)
        rows = convert.load_rows(0, result.ntuples, tuple)
        return [dict(zip(self._columns[name], row, strict=True)) for row in rows]

    async def close(self) -> None:
        self._close_now()

    async def _result(self) -> PGresult:
        """Wait until PostgreSQL is ready for the next statement, and so has committed this one."""
        steps = generators.execute(self.pgconn)
        try:
            wanted = next(steps)
            while True:
                self._answer = self._loop.create_future()
                if wanted & Wait.W:  # Only a statement that fills the socket's buffer needs this.
                    self._loop.call_later(0.001, _wake, self._answer)
                await self._answer
                wanted = steps.send(Ready.R)
        except StopIteration as stop:
            results: list[PGresult] = stop.value
        finally:
            self._answer = None
        # The rows come before the commit, so a commit that fails is a second result.
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                if not result.error_field(DiagnosticField.SQLSTATE):  # The connection broke.
                    raise psycopg.OperationalError(result.get_error_message())
                raise psycopg.errors.error_from_result(result)
        return results[0]

    def _on_readable(self) -> None:
        if self._answer:
            _wake(self._answer)
        # The loop may report data that the last call has read since, so this looks again.
        elif self.closed or connections.was_closed(self):
            self._close_now()

    def _close_now(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.remove_reader(self._socket)
        self._socket.close()
        self.pgconn.finish()

    async def _set_up(self) -> None:
        connections.require_safe(*await self._first_row(connections.SAFETY_QUERY))
        # A pooler answers with a made-up process id, and may not keep a prepared statement.
        (process_id,) = await self._first_row("SELECT pg_backend_pid()")
        self._may_prepare = process_id == self.info.backend_pid
        if self._may_prepare:
            # This has PostgreSQL give up a call whose connection was closed while it waited for a
            # lock. Windows lacks the setting.
            with suppress(psycopg.DataError):
                await self.execute("SET client_connection_check_interval = '1s'")
        self.adapters.register_loader("jsonb", TextLoader)  # Django's connections do the same.
        self._transformer = Transformer(self)
        self._columns: dict[bytes, list[str]] = {}  # These are known for each statement it has run.
        # It watches a copy of the socket, since libpq closes its own as soon as it meets a fault.
        self._loop, self._socket = asyncio.get_running_loop(), socket(fileno=dup(self.fileno()))
        self._loop.add_reader(self._socket, self._on_readable)

    async def _first_row(self, sql: str) -> tuple[Any, ...]:
        return await (await self.execute(sql)).fetchone() or ()


class _Pool(AsyncConnectionPool[_Connection]):
    failure: Exception | None = None

    def __init__(self) -> None:
        options = connection.get_connection_params() | {"autocommit": True, "pool": self}
        for djangos_own in ("context", "cursor_factory", "prepare_threshold"):
            del options[djangos_own]
        super().__init__(
            connection_class=_Connection,
            kwargs=options,
            open=False,
            min_size=0,
            max_size=MAX_CONNECTIONS,
            reconnect_timeout=1,
        )
        self.connections: WeakSet[_Connection] = WeakSet()
        self.opened_at = time.monotonic()

    @property
    def is_outdated(self) -> bool:
        return connections.may_be_read_only(self.opened_at)


@cache
def _for_libpq(sql: str, count: int) -> tuple[bytes, bytes]:
    """A name under which to prepare a statement, and its text with numbered parameters."""
    numbered = (sql % tuple(f"${number + 1}" for number in range(count))).encode()
    return sha256(numbered).hexdigest()[:16].encode(), numbered


def _wake(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
