"""The rules that live in PostgreSQL: functions, row-level policies, triggers and grants.

Each app keeps them in `sql/`, as they are today. Everything in those files is in the schema `a2a`
or depends on it, so when one changes, that schema is dropped and rebuilt in one transaction.
"""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from django.apps import apps
from django.db import ProgrammingError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from psycopg import sql

from core import db
from core.refusals import SetupError

OWNER = "owner"  # the database alias of the role that owns the tables
# Apart from the locks in access/sql/20_writes.sql, whose first number is 1.
MIGRATION_LOCK = (2, 0)


@cache
def _source() -> str:
    """All rules, in the order of the installed apps and then of the files' names."""
    folders = [Path(app.path) / "sql" for app in apps.get_app_configs()]
    files = [file for folder in folders for file in sorted(folder.glob("*.sql"))]
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


@cache
def _version() -> str:
    """A digest of the rules and of the migrations that they build on."""
    migrations = sorted(MigrationLoader(None).graph.nodes)
    return hashlib.sha256(f"{migrations}{_source()}".encode()).hexdigest()


@cache
def known_migrations() -> set[str]:
    """This release's, each as `app.name`, with those that a squashed one replaces."""
    on_disk = MigrationLoader(None).disk_migrations
    replaced = [key for migration in on_disk.values() for key in migration.replaces]
    return {".".join(key) for key in [*on_disk, *replaced]}


def applied_migrations(alias: str = OWNER) -> set[str]:
    return {".".join(key) for key in MigrationRecorder(connections[alias]).applied_migrations()}


def unknown_migrations(names: Iterable[str]) -> list[str]:
    return sorted(set(names) - known_migrations())


def refuse_foreign_database(alias: str = OWNER) -> None:
    if (applied := applied_migrations(alias)) and applied.isdisjoint(known_migrations()):
        raise SetupError(
            f"This database belongs to another Django project: it has {min(applied)}. "
            "Give A2A Comms one of its own."
        )


def refuse_newer_schema(alias: str = OWNER) -> None:
    """This release's rules and queries could damage tables that it does not know."""
    refuse_foreign_database(alias)
    if unknown := unknown_migrations(applied_migrations(alias)):
        raise SetupError(
            f"A newer release has migrated this database (to {unknown[0]}). Run that release, or "
            "restore a backup from before the upgrade."
        )


def are_current() -> bool:
    """Whether the server's role finds the migrations and rules that this code expects."""
    try:
        return bool(db.call("rules_version") == _version())
    except ProgrammingError:
        return False


def install() -> None:
    """Bring the rules up to date, after the migrations. Does nothing if they already are."""
    if not are_current():
        rebuild(server_role())


def server_role() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_user")
        return str(cursor.fetchone()[0])


def rebuild(role: str) -> None:
    ending = sql.SQL(
        "CREATE FUNCTION a2a.rules_version() RETURNS text RETURN {version};"
        "CALL a2a.grant_to({role});"
    ).format(version=_version(), role=role)
    with transaction.atomic(using=OWNER), connections[OWNER].cursor() as cursor:
        cursor.execute("DROP SCHEMA IF EXISTS a2a CASCADE; CREATE SCHEMA a2a;")
        cursor.execute(_source())
        cursor.execute(ending.as_string())
