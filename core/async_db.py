"""Calling our SQL functions from the event loop, over psycopg's pool.

This is for the calls that every request makes, since a change of thread costs more than they do.
psycopg connects, pools and converts values. Its cursor and its way of waiting are left out, since
they slow sends by a tenth. docs/internals/performance.md has the figures.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from os import dup
from socket import socket
from typing import Any, Self, TypeVar, cast
from weakref import WeakSet

import psycopg
from django.db import InternalError, NotSupportedError, ProgrammingError, connection
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader
from psycopg.waiting import Ready, Wait
from psycopg_pool import AsyncConnectionPool, PoolClosed

from core import connections, db
from core.refusals import SetupError

A = TypeVar("A")
T = TypeVar("T")

MAX_CONNECTIONS = 100  # The request queue lets fewer requests than this run at once.

_pools: "dict[asyncio.AbstractEventLoop, _Pool]" = {}


class RolledBack(Exception):
    """A transaction has failed, and none of it has committed."""


async def call_rows(
    function: str, /, *arguments: Any, select: str = "*", **named: Any
) -> list[db.Row]:
    """Do what `db.call_rows` does, in a transaction of its own."""
    return await execute(db.statement(function, select, arguments, named))


async def call_row(function: str, /, *arguments: Any) -> db.Row | None:
    return next(iter(await call_rows(function, *arguments)), None)


async def execute(statement: db.Statement) -> list[db.Row]:
    # A migration may have voided a prepared statement, or a failover made the server read-only.
    with suppress(InternalError, NotSupportedError, ProgrammingError):
        return await _on_a_connection(_Connection.call, statement)
    await close()
    return await _on_a_connection(_Connection.call, statement)


async def execute_together(statements: Sequence[db.Statement]) -> list[list[db.Row]]:
    """Run statements in one transaction and one round trip, and return the rows of each.

    After any other error than `RolledBack`, the transaction may have committed.
    """
    return await _on_a_connection(_Connection.call_together, statements)


async def close(failure: Exception | None = None) -> None:
    """Close the running loop's pool, so that the next call opens another.

    Calls that are under way finish. Those that wait for a connection raise `failure`, if given.
    """
    if pool := _pools.pop(asyncio.get_running_loop(), None):
        pool.failure = failure
        await pool.close(timeout=0)


async def _on_a_connection(method: "Callable[[_Connection, A], Awaitable[T]]", argument: A) -> T:
    try:
        pool, taken = await _take_connection()
        try:
            return await method(taken, argument)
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

    async def call(self, statement: db.Statement) -> list[db.Row]:
        """Run one statement through libpq. A fault or a cancellation closes the connection."""
        sql, parameters = statement.sql, self._dump(statement)
        try:
            await self._prepare(sql)
            self._send(sql, parameters)
            result = await self._result()
        except BaseException:
            self._close_now()
            raise
        connections.note_if_read_only(self)
        return self._rows(sql, result)

    async def call_together(self, statements: Sequence[db.Statement]) -> list[list[db.Row]]:
        """Run the statements as a pipeline, which PostgreSQL makes one transaction."""
        try:
            dumped = [(each.sql, self._dump(each)) for each in statements]
            for sql, _ in dumped:
                await self._prepare(sql)
        except BaseException as error:
            self._close_now()
            if isinstance(error, Exception):
                raise RolledBack from error
            raise
        try:
            self.pgconn.enter_pipeline_mode()
            for each in dumped:
                self._send(*each)
            self.pgconn.pipeline_sync()
            results = await self._wait(self._pipeline_results())
            self.pgconn.exit_pipeline_mode()
        except BaseException:
            self._close_now()
            raise
        connections.note_if_read_only(self)
        if failed := next((each for each in results if each.status != ExecStatus.TUPLES_OK), None):
            fault = psycopg.errors.error_from_result(failed)
            if not isinstance(fault, psycopg.errors.LockNotAvailable):
                self._close_now()  # A migration may have voided its prepared statements.
            raise RolledBack from fault
        return [self._rows(sql, result) for (sql, _), result in zip(dumped, results, strict=True)]

    async def close(self) -> None:
        self._close_now()

    def _dump(self, statement: db.Statement) -> Sequence[Any]:
        values = statement.values
        return self._transformer.dump_sequence(values, [PyFormat.TEXT] * len(values))

    async def _prepare(self, sql: str) -> None:
        if self._may_prepare and sql not in self._known:
            self.pgconn.send_prepare(*_for_libpq(sql))
            await self._result()
            self._known.add(sql)

    def _send(self, sql: str, parameters: Sequence[Any]) -> None:
        name, numbered = _for_libpq(sql)
        if self._may_prepare:
            self.pgconn.send_query_prepared(name, parameters)
        else:
            self.pgconn.send_query_params(numbered, parameters)

    def _rows(self, sql: str, result: PGresult) -> list[db.Row]:
        if sql not in self._columns:
            self._columns[sql] = [(result.fname(n) or b"").decode() for n in range(result.nfields)]
        self._transformer.set_pgresult(result)
        rows = self._transformer.load_rows(0, result.ntuples, tuple)
        return [dict(zip(self._columns[sql], row, strict=True)) for row in rows]

    async def _result(self) -> PGresult:
        """Wait until PostgreSQL is ready for the next statement, and so has committed this one."""
        results: list[PGresult] = await self._wait(generators.execute(self.pgconn))
        # The rows come before the commit, so a commit that fails is a second result.
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                if not result.error_field(DiagnosticField.SQLSTATE):  # The connection broke.
                    raise psycopg.OperationalError(result.get_error_message())
                raise psycopg.errors.error_from_result(result)
        return results[0]

    def _pipeline_results(self) -> PQGen[list[PGresult]]:
        """Read up to the pipeline's end, which follows its commit or its rollback."""
        yield from generators.send(self.pgconn)
        results: list[PGresult] = []
        while more := (yield from generators.fetch_many(self.pgconn)):
            if more[0].status == ExecStatus.PIPELINE_SYNC:
                return results
            results += more
            if self.closed:
                break
        raise psycopg.OperationalError("The connection broke during a transaction.")

    async def _wait(self, steps: PQGen[T]) -> T:
        try:
            wanted = next(steps)
            while True:
                self._answer = self._loop.create_future()
                if wanted & Wait.W:  # Only a statement that fills the socket's buffer needs this.
                    self._loop.call_later(0.001, _wake, self._answer)
                await self._answer
                wanted = steps.send(Ready.R)
        except StopIteration as stop:
            return cast(T, stop.value)
        finally:
            self._answer = None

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
        self._known: set[str] = set()
        self._columns: dict[str, list[str]] = {}  # These are known for each statement it has run.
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

    async def putconn(self, conn: _Connection) -> None:
        """Lend this one next. Its process is warm in the CPU's caches, which saves it a tenth."""
        await super().putconn(conn)
        if self._pool and self._pool[-1] is conn:
            self._pool.rotate()


@cache
def _for_libpq(sql: str) -> tuple[bytes, bytes]:
    """A name under which to prepare a statement, and its text with numbered parameters."""
    numbered = (sql % tuple(f"${number + 1}" for number in range(sql.count("%s")))).encode()
    return sha256(numbered).hexdigest()[:16].encode(), numbered


def _wake(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
