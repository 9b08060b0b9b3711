"""Putting a backup in place of the database, in one transaction: a crash changes nothing."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DataError, IntegrityError, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg import Connection, sql

from a2a.server import stored_secrets
from a2a.server.backups import catalog
from a2a.server.backups.envelope import BadBackup
from a2a.server.backups.reading import Backup
from audit import trail, witness
from audit.actions import Action
from core import rules
from core.actors import Actor
from core.refusals import SetupError
from webhooks.models import Epoch

ROWS_AT_ONCE = 100


def restore(actor: Actor, backup: Backup, *, replace: bool) -> None:
    """The tables are built as the backup's release had them, filled, and then migrated."""
    server_role, manifest = rules.server_role(), backup.manifest
    settings.A2A_ENCRYPTION_KEYS = [*settings.A2A_ENCRYPTION_KEYS, *manifest.encryption_keys]
    with _owners_transaction() as database:
        rules.refuse_foreign_database()
        if old_tables := list(catalog.tables(database)):
            if not replace:
                raise SetupError(
                    "There is a database here already, so nothing was changed. Restore into a new "
                    "data folder or an empty database, or add --replace to discard this one."
                )
            # With the rules go the triggers that keep the audit trail from being dropped.
            database.execute("DROP SCHEMA IF EXISTS a2a CASCADE")
            everything = catalog.listed([*old_tables, "django_migrations"])
            database.execute(sql.SQL("DROP TABLE {} CASCADE").format(everything))
        _migrate(only=manifest.migrations)
        _load(database, backup)
        _migrate()
        Epoch.objects.update(id=uuid4())
        rules.rebuild(server_role)
        trail.record(actor, Action.BACKUP_RESTORED, taken_at=manifest.taken_at, rows=backup.rows)
        stored_secrets.renew(actor)
        database.execute(sql.SQL("ANALYZE {}").format(catalog.listed([*catalog.tables(database)])))
        if not settings.EMBEDDED_REDIS:  # which starts empty
            witness.forget()


@contextmanager
def _owners_transaction() -> Iterator[Connection[Any]]:
    """The services write through the default connection, so for now that is the owner's too."""
    usual, owner = connections[DEFAULT_DB_ALIAS], connections[rules.OWNER]
    connections[DEFAULT_DB_ALIAS] = owner
    try:
        with closing(owner), owner.wrap_database_errors:
            database = catalog.as_owner()
            database.execute("SELECT pg_advisory_lock(%s, %s)", rules.MIGRATION_LOCK)
            with transaction.atomic(using=rules.OWNER):
                yield database
    except (DataError, IntegrityError) as error:
        cause = str(error).partition("\n")[0]
        raise BadBackup(f"holds rows that PostgreSQL refuses: {cause}") from None
    finally:
        connections[DEFAULT_DB_ALIAS] = usual


def _migrate(only: Collection[str] | None = None) -> None:
    owner = connections[rules.OWNER]

    def settle(action: str, *_: object) -> None:
        if action == "apply_success":
            owner.check_constraints()  # as its commit would have; pending ones block the next

    executor = MigrationExecutor(owner, settle)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], [step for step in plan if only is None or str(step[0]) in only])


def _load(database: Connection[Any], backup: Backup) -> None:
    built, saved = catalog.tables(database), backup.manifest.tables
    for name in sorted(built.keys() | saved.keys()):
        if set(built.get(name, ())) != set(saved.get(name, ())):
            raise BadBackup(f"has a table {name} that is not as its migrations make it")
    database.execute(sql.SQL("TRUNCATE {}").format(catalog.listed([*built])))  # migrations add rows
    for name, rows in backup.tables():
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(
            sql.Identifier(name), catalog.listed(saved[name])
        )
        with database.cursor().copy(statement) as copy:
            while batch := b"".join(islice(rows, ROWS_AT_ONCE)):
                copy.write(batch)
    for name, counters in backup.manifest.sequences.items():
        for column, last in counters.items():
            database.execute(
                "SELECT setval(pg_get_serial_sequence(quote_ident(%s), %s), %s)",
                [name, column, last],
            )
    connections[rules.OWNER].check_constraints()
