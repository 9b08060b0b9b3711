"""Keeping the owner's work away from a pooler that shares sessions between its clients."""

from contextlib import closing

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from core import rules
from core.refusals import SetupError

LOOKS = 10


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
