"""Migrates the tables while the nodes go on serving.

One transaction locks every table, removes the SQL rules (see rules.py), runs the migrations and
installs the rules again. So a node waits and then sees all of it, and a crash changes nothing.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, OperationalError, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg import Connection
from psycopg.errors import DeadlockDetected, LockNotAvailable

from core.refusals import SetupError
from core.schema import inspection, owner, rules

TRIES = 20
# Requests queue behind a migration that waits for a lock, so it backs off after this long.
LOCK_TIMEOUT = "3s"


@contextmanager
def migration_lock() -> Iterator[Connection[Any]]:
    """Wait for other migrations and for backups, and yield the owner role's connection.

    Meanwhile that is the default connection too. If a data migration or a service used the server
    role's connection, it would wait for the owner's locks for ever.
    """
    usual, connection = connections[DEFAULT_DB_ALIAS], connections[rules.OWNER]
    connections[DEFAULT_DB_ALIAS] = connection
    try:
        with closing(connection), connection.wrap_database_errors:
            database = owner.session()
            database.execute("SELECT pg_advisory_lock(%s, %s)", rules.MIGRATION_LOCK)
            yield database
    finally:
        connections[DEFAULT_DB_ALIAS] = usual


@contextmanager
def without_rules(server_role: str) -> Iterator[None]:
    """Open the migration's transaction. It commits only with this release's tables and rules."""
    with transaction.atomic(using=rules.OWNER):
        _uninstall_rules()
        yield
        _require_newest_tables()
        rules.install(server_role)


def after_step(action: str, *_: object) -> None:
    """Check deferred constraints after each migration, as pending ones would block the next."""
    if action == "apply_success":
        connections[rules.OWNER].check_constraints()


def _uninstall_rules() -> None:
    """Remove the rules. This takes all locks at the start, so that backing off wastes no work."""
    for _ in range(TRIES):
        try:
            with transaction.atomic(using=rules.OWNER), connections[rules.OWNER].cursor() as cursor:
                cursor.execute("SELECT set_config('lock_timeout', %s, true)", [LOCK_TIMEOUT])
                rules.uninstall()
                cursor.execute("SET LOCAL lock_timeout = 0")
            return
        except OperationalError as error:
            if not isinstance(error.__cause__, DeadlockDetected | LockNotAvailable):
                raise
    raise SetupError(
        "Another transaction keeps the tables in use, so nothing was changed. Let it end "
        "(pg_stat_activity lists it), or stop the nodes, and migrate again."
    )


def _require_newest_tables() -> None:
    executor = MigrationExecutor(connections[rules.OWNER])
    if left := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise SetupError(
            f"That would leave {left[0][0]} unapplied, and the rules fit only the newest tables. "
            "Nothing was changed. Migrate every app at once."
        )
    if difference := inspection.first_difference(rules.OWNER):
        raise SetupError(
            f"The tables would not be as the migrations describe them: {difference}. "
            "Nothing was changed."
        )
