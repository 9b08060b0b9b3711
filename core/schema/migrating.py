"""Changing the tables while the nodes go on serving.

The rules come down, the migrations run and the rules go back up in one transaction, which holds
every table. So a node waits and then sees all of it, and a failure or a crash changes nothing.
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
# Requests queue behind a migration that waits for a lock, so it lets them pass this often.
LOCK_TIMEOUT = "3s"


@contextmanager
def turn() -> Iterator[Connection[Any]]:
    """Wait for other migrations and for backups, and give the owner's connection.

    Meanwhile it is the default connection too. The server's own would wait for the owner's locks
    for ever, as soon as a data migration or a service used it.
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
    """The transaction in which to migrate. It commits only with this release's tables and rules."""
    with transaction.atomic(using=rules.OWNER):
        _take_rules_down()
        yield
        _require_newest_tables()
        rules.install(server_role)


def after_step(action: str, *_: object) -> None:
    """Check deferred constraints as a migration's own commit would, or they block the next one."""
    if action == "apply_success":
        connections[rules.OWNER].check_constraints()


def _take_rules_down() -> None:
    """Every lock is taken here, so that giving way to another transaction wastes no work."""
    for _ in range(TRIES):
        try:
            with transaction.atomic(using=rules.OWNER), connections[rules.OWNER].cursor() as cursor:
                cursor.execute("SELECT set_config('lock_timeout', %s, true)", [LOCK_TIMEOUT])
                rules.take_down()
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
