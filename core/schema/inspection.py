"""Which migrations a database has, and whether its tables are as those migrations make them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, ProgrammingError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.exceptions import InconsistentMigrationHistory
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from core.refusals import SetupError

_COLUMNS = """
    SELECT attname, atttypid::regtype::text, NOT attnotnull, EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'f'
        AND conkey = ARRAY[attnum]
    )
    FROM pg_attribute WHERE attrelid = quote_ident(%s)::regclass AND NOT attisdropped
"""
_INDEXES_AND_CONSTRAINTS = """
    SELECT conname FROM pg_constraint WHERE conrelid = quote_ident(%s)::regclass
    UNION SELECT relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    WHERE indrelid = quote_ident(%s)::regclass
"""
# PostgreSQL spells some types differently from Django, so it is asked for its own spelling.
_TYPE_NAMES = "SELECT to_regtype(name)::text FROM unnest(%s::text[]) name"


class UnknownSchema(SetupError):
    """This release can neither use the database nor migrate it."""

    def __init__(self, finding: str, fix: str) -> None:
        super().__init__(f"{finding} {fix}")
        self.finding, self.fix = finding, fix


def first_column(connection: BaseDatabaseWrapper, query: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters or None)
        return [row[0] for row in cursor.fetchall()]


@cache
def known_migrations() -> set[str]:
    """Return this release's migrations as `app.name`, and those that a squashed one replaces."""
    on_disk = MigrationLoader(None).disk_migrations
    replaced = [key for migration in on_disk.values() for key in migration.replaces]
    return {".".join(key) for key in [*on_disk, *replaced]}


def applied_migrations(alias: str) -> set[str]:
    return {".".join(key) for key in MigrationRecorder(connections[alias]).applied_migrations()}


def unknown_migrations(names: Iterable[str]) -> list[str]:
    return sorted(set(names) - known_migrations())


def table_prefixes(alias: str) -> list[str]:
    """Return the prefixes of our tables: one for each app that any release has migrated."""
    return list({f"{name.partition('.')[0]}_" for name in applied_migrations(alias)})


def refuse_foreign_database(alias: str) -> None:
    if (applied := applied_migrations(alias)) and applied.isdisjoint(known_migrations()):
        raise UnknownSchema(
            f"This database belongs to another Django project: it has {min(applied)}.",
            "Give A2A Comms one of its own.",
        )


def require_known(alias: str) -> None:
    """Raise unless the database is empty, or as this release or an earlier one leaves it."""
    refuse_foreign_database(alias)
    if (applied := applied_migrations(alias)) > known_migrations():
        raise UnknownSchema(
            f"A newer release has migrated this database (to {unknown_migrations(applied)[0]}).",
            "Run that release, or restore a backup from before the upgrade.",
        )
    if difference := first_difference(alias):
        if applied_migrations(alias) != applied:  # A migration committed between two queries.
            require_known(alias)
            return
        raise UnknownSchema(
            f"This database matches no release of A2A Comms: {difference}. An unreleased version "
            "made it, or it was changed by hand, so it cannot be migrated.",
            "Run the version that made it, use a new data folder or database, or restore a "
            "release's backup with --replace.",
        )


def require_known_to_server() -> None:
    """Run `require_known` as the server's role, which can read nothing before a first migration."""
    with suppress(ProgrammingError):
        require_known(DEFAULT_DB_ALIAS)


def first_difference(alias: str) -> str | None:
    """Describe a way in which the tables differ from their migrations. Additions are allowed."""
    if unknown := unknown_migrations(applied_migrations(alias)):
        return f"it has the migration {unknown[0]}"
    connection = connections[alias]
    loader = MigrationLoader(connection)
    try:
        loader.check_consistent_history(connection)
    except InconsistentMigrationHistory:
        return "its list of migrations has a gap"
    applied = [key for key in loader.graph.nodes if key in loader.applied_migrations]
    models = loader.graph.make_state(applied).apps.get_models(include_auto_created=True)
    expected = {model._meta.db_table: model for model in models}
    present = set(connection.introspection.table_names())
    if missing := expected.keys() - present:
        return f"the table {min(missing)} is missing"
    if early := {model._meta.db_table for model in apps.get_models()} & present - expected.keys():
        return f"no applied migration makes its table {min(early)}"
    found = (each for name in sorted(expected) for each in _differences(connection, expected[name]))
    return next(found, None)


def _differences(connection: BaseDatabaseWrapper, model: type[Model]) -> Iterator[str]:
    table, fields = model._meta.db_table, model._meta.local_concrete_fields
    with connection.cursor() as cursor:
        cursor.execute(_COLUMNS, [table])
        columns = {name: rest for name, *rest in cursor.fetchall()}
    names = first_column(connection, _INDEXES_AND_CONSTRAINTS, table, table)
    types = first_column(connection, _TYPE_NAMES, [field.db_type(connection) for field in fields])
    for field, type_name in zip(fields, types, strict=True):
        is_foreign_key = getattr(field, "db_constraint", False)
        if field.column not in columns:
            yield f"the column {table}.{field.column} is missing"
        elif columns[field.column] != [type_name, field.null, is_foreign_key]:
            yield f"the column {table}.{field.column} has another definition"
    for named in (*model._meta.indexes, *model._meta.constraints):
        if named.name not in names:
            yield f"the index or constraint {named.name} is missing"
