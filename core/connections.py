"""Whether a connection to PostgreSQL is safe to serve from, and whether it still works."""

import select
import time
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import BaseConnection

from core.refusals import SetupError

OLDEST_POSTGRESQL = 15
# The one row of this query holds the arguments of `require_safe`.
SAFETY_QUERY = """
    SELECT rolname, rolsuper OR rolbypassrls, current_setting('default_transaction_isolation'),
           current_setting('server_version_num')::int / 10000, current_setting('server_encoding')
    FROM pg_roles WHERE rolname = current_user
"""

_read_only_seen_at = float("-inf")


def require_safe(role: str, bypasses: bool, isolation: str, version: int, encoding: str) -> None:
    """Raise `SetupError` unless a connection with these properties keeps our guarantees."""
    if bypasses:
        raise SetupError(
            f"The database role {role!r} bypasses row-level security. Put a role without SUPERUSER "
            "or BYPASSRLS in DATABASE_URL, and the tables' owner in A2A_MIGRATION_DATABASE_URL."
        )
    if isolation != "read committed":
        raise SetupError(
            f"Transactions default to {isolation}, under which a write can miss the kill switch. "
            f"Run: ALTER ROLE {role} SET default_transaction_isolation = 'read committed'"
        )
    if version < OLDEST_POSTGRESQL:
        raise SetupError(f"This is PostgreSQL {version}; {OLDEST_POSTGRESQL} or newer is needed.")
    if encoding != "UTF8":
        raise SetupError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")


def check_new_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Refuse an unsafe connection. Django calls this for each connection that it opens."""
    vars(connection)["opened_at"] = time.monotonic()
    if connection.alias == DEFAULT_DB_ALIAS:
        with connection.cursor() as cursor:
            cursor.execute(SAFETY_QUERY)
            facts = cursor.fetchone()
        try:
            require_safe(*facts)
        except SetupError:
            connection.close()
            raise


def was_closed(idle: BaseConnection[Any]) -> bool:
    """Return whether PostgreSQL has closed an idle connection, which makes it readable."""
    poll = select.poll()
    poll.register(idle.fileno(), select.POLLIN)
    return bool(poll.poll(0))


def note_if_read_only(connection: BaseConnection[Any]) -> None:
    """Note whether the server is read-only, which PostgreSQL reports with each answer."""
    reported = connection.pgconn.parameter_status
    if b"on" in (reported(b"default_transaction_read_only"), reported(b"in_hot_standby")):
        note_read_only()


def note_read_only() -> None:
    global _read_only_seen_at
    _read_only_seen_at = time.monotonic()


def may_be_read_only(opened_at: float) -> bool:
    """Return whether to give up a connection of this age, since a new one may reach a new primary.

    An idle connection has not heard of a failover. So once any connection finds its server
    read-only, all that were opened before then are suspect.
    """
    return opened_at <= _read_only_seen_at


def drop_dead_connection(**_: Any) -> None:
    """Before a request or a task, close this thread's connection if it is ended or read-only."""
    wrapper = connections[DEFAULT_DB_ALIAS]
    idle = wrapper.connection
    if idle is None or wrapper.in_atomic_block:
        return
    if not idle.closed:
        note_if_read_only(idle)
    if idle.closed or may_be_read_only(vars(wrapper)["opened_at"]) or was_closed(idle):
        wrapper.close()
