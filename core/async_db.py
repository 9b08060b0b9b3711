"""Calling our SQL functions from the event loop, for the calls that every request makes.

A thread and a cursor cost several times what such a call does. So Django opens these connections,
with its settings and checks, and they are then driven through libpq's own interface.
"""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from os import dup
from typing import Any

import psycopg
from django.db import (
    DEFAULT_DB_ALIAS,
    DataError,
    InternalError,
    NotSupportedError,
    ProgrammingError,
    connections,
)
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from core import db

Row = tuple[Any, ...]

# Apart from the requests' threads, so that /ready gets a connection while all of those are busy.
_connecting = ThreadPoolExecutor(4, "connect")


async def call_row(function: str, *arguments: Any) -> Row | None:
    """As `db.call_row`, in a transaction of its own. Bytes can only be a field of a tuple."""
    values = [None if each is None else _as_text(each) for each in arguments]
    idle = _idle_links(asyncio.get_running_loop())
    while idle and not idle[-1].is_usable():
        idle.pop().close()
    link = idle.pop() if idle else await _new_link()
    # A migration may have voided what it prepared, or a failover made its server read-only.
    with suppress(InternalError, NotSupportedError, ProgrammingError):
        return await link.call(function, values, then=idle.append)
    link = await _new_link()
    return await link.call(function, values, then=idle.append)


def _new_link() -> "asyncio.Future[_Link]":
    return asyncio.get_running_loop().run_in_executor(_connecting, _Link)


@lru_cache(maxsize=1)
def _idle_links(_loop: asyncio.AbstractEventLoop) -> "list[_Link]":
    """There are never more links than requests in progress, which the front bounds."""
    return []


def _as_text(value: Any) -> bytes:
    """As PostgreSQL reads it. A row's fields are each quoted, and a null is left empty."""
    text = f"({','.join(map(_field, value))})" if isinstance(value, tuple) else str(value)
    if "\0" in text:
        raise ValueError("libpq would cut this text short at its NUL")
    return text.encode()


def _field(value: Any) -> str:
    if value is None:
        return ""
    if type(value) is bytes:
        return f"\\\\x{value.hex()}"
    return '"' + str(value).replace("\\", "\\\\").replace('"', '""') + '"'


class _Link:
    """One connection, with one call at a time. Any fault closes it."""

    def __init__(self) -> None:
        self._django = connections.create_connection(DEFAULT_DB_ALIAS)
        with self._django.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            self._libpq = self._django.connection.pgconn
            # A pooler answers with a made-up id, and may not keep a prepared statement.
            self._may_prepare = cursor.fetchone()[0] == self._libpq.backend_pid
            if self._may_prepare:
                # Or each call that timed out behind a lock would keep its connection, until
                # PostgreSQL had none left. On Windows it has no such check.
                with suppress(DataError):
                    cursor.execute("SET client_connection_check_interval = '1s'")
        self._prepared: set[str] = set()
        self._rows = Transformer(self._django.connection)
        # libpq closes its own descriptor on a fault, while the loop is still watching.
        self._socket = socket.socket(fileno=dup(self._libpq.socket))
        self._loop: asyncio.AbstractEventLoop | None = None
        self._answer: asyncio.Future[PGresult] | None = None
        self._result: PGresult | None = None
        self._is_open = True

    def is_usable(self) -> bool:
        opened_at = vars(self._django)["opened_at"]
        return self._is_open and not db.may_be_read_only(self._libpq, opened_at)

    async def call(
        self, function: str, values: list[bytes | None], then: "Callable[[_Link], None]"
    ) -> Row | None:
        name = function.encode()
        try:
            if not self._may_prepare:
                self._libpq.send_query_params(_statement(function, len(values)), values)
            else:
                if function not in self._prepared:
                    self._libpq.send_prepare(name, _statement(function, len(values)))
                    await self._exchange()
                    self._prepared.add(function)
                self._libpq.send_query_prepared(name, values)
            result = await self._exchange()
        except BaseException as error:
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                db.note_read_only()
            self.close()
            with self._django.wrap_database_errors:
                raise
        self._rows.set_pgresult(result)
        row = self._rows.load_row(0, tuple) if result.ntuples else None
        if self.is_usable():
            then(self)
        else:
            self.close()
        return row

    def _exchange(self) -> "asyncio.Future[PGresult]":
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._loop.add_reader(self._socket, self._on_readable)
        self._answer, self._result = self._loop.create_future(), None
        if self._libpq.flush():
            self._loop.add_writer(self._socket, self._on_writable, self._loop)
        return self._answer

    def _on_writable(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(psycopg.Error):  # the reader meets the same fault
            if self._libpq.flush():
                return
        loop.remove_writer(self._socket)

    def _on_readable(self) -> None:
        answer = self._answer
        if answer is None or answer.done():
            self.close()  # an idle connection has something to read only if it was ended
            return
        try:
            if result := self._whole_result():
                answer.set_result(result)
        except psycopg.Error as error:
            answer.set_exception(error)

    def _whole_result(self) -> PGresult | None:
        """None until PostgreSQL is ready for the next call, and so has committed this one."""
        self._libpq.consume_input()
        while not self._libpq.is_busy():
            result = self._libpq.get_result()
            if result is None:
                return self._result
            if result.status == ExecStatus.FATAL_ERROR:
                if not result.error_field(psycopg.pq.DiagnosticField.SQLSTATE):
                    raise psycopg.OperationalError(result.get_error_message())
                raise psycopg.errors.error_from_result(result)
            self._result = result
        return None

    def close(self) -> None:
        if self._is_open and self._loop:
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        self._is_open = False
        self._socket.close()
        self._django.connection.close()


def _statement(function: str, count: int) -> bytes:
    return db.statement(function, [f"${number + 1}" for number in range(count)]).encode()
