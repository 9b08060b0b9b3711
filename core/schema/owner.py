"""The session of the role that owns the tables, for migrating, backing up and restoring."""

from contextlib import closing, suppress
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import Connection, DataError

from core.refusals import SetupError
from core.schema import rules

LOOKS = 10
_SESSION = {
    "a2a.scope": "system",  # forced policies bind the owner too
    # These undo whatever an operator has set for the role.
    "row_security": "on",
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    # If this machine vanishes, PostgreSQL must soon release the session's locks.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}


def session() -> Connection[Any]:
    """The owner's connection, made to see every row until it is closed."""
    require_own_session()
    database: Connection[Any] = connections[rules.OWNER].connection
    for name, value in _SESSION.items():
        database.execute("SELECT set_config(%s, %s, false)", [name, value])
    # A long statement ends soon after this process is killed. On Windows there is no such check.
    with suppress(DataError):
        database.execute("SET client_connection_check_interval = '1s'")
    return database


def require_own_session() -> None:
    """The owner's lock and its right to see every row last a session, and would go to others.

    A proxy that keeps sessions apart is fine, so the proof is that two connections do not.
    """
    owner = connections[rules.OWNER]
    first = _process_of(owner)
    if first == owner.connection.info.backend_pid:
        return  # a pooler makes this number up
    with closing(owner.copy()) as other:
        if all(_process_of(other) != first == _process_of(owner) for _ in range(LOOKS)):
            return
    raise SetupError(
        "This cannot run through a pooler in transaction mode, such as PgBouncer. "
        "Put PostgreSQL's own address in A2A_MIGRATION_DATABASE_URL."
    )


def _process_of(connection: BaseDatabaseWrapper) -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return int(cursor.fetchone()[0])
