"""The rules that live in PostgreSQL: functions, row-level policies, triggers and grants.

Each app keeps their current form in `sql/`, and not in migrations. Everything in those files is in
the schema `a2a` or depends on it, so dropping that schema removes them all.
"""

import hashlib
from functools import cache
from pathlib import Path

from django.apps import apps
from django.db import ProgrammingError, connection, connections
from psycopg import sql
from psycopg.errors import UndefinedTable

from core.refusals import SetupError
from core.schema import inspection

OWNER = "owner"  # This is the database alias of the role that owns the tables.
# The first number sets this lock apart from those in access/sql/20_write_gate.sql, which use 1.
MIGRATION_LOCK = (2, 0)
_PLATFORM_LOCK = (1, 0)  # This is the lock that `a2a.lock_platform` takes.
_VIEW_PREFIX = "release_"


def _text_of(pattern: str) -> str:
    """Join the matching files of all installed apps, in the order of apps and then of names."""
    folders = [Path(app.path) for app in apps.get_app_configs()]
    files = [file for folder in folders for file in sorted(folder.glob(pattern))]
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


@cache
def _source() -> str:
    return _text_of("sql/*.sql")


@cache
def _version() -> str:
    """Return a digest of the rules and of the migrations that they build on."""
    return hashlib.sha256(f"{_text_of('migrations/*.py')}{_source()}".encode()).hexdigest()


@cache
def release_view() -> str:
    """Return the name of a view, with one row and no columns, that every SQL call selects from.

    A migration locks it before anything else, so a transaction runs wholly before or wholly after
    the migration. Its name holds the version, so PostgreSQL refuses another release's code.
    """
    return f"a2a.{_VIEW_PREFIX}{_version()[:16]}"


def is_mismatch(error: BaseException | None) -> bool:
    """Whether a call failed because the database does not have this release's rules."""
    return (
        isinstance(error, ProgrammingError)
        and isinstance(error.__cause__, UndefinedTable)
        and release_view() in str(error).partition("\n")[0]
    )


def are_current() -> bool:
    """Whether the server's role finds the migrations and rules that this code expects."""
    query = f"SELECT a2a.rules_version() FROM {release_view()}"  # noqa: S608
    try:
        return inspection.first_column(connection, query) == [_version()]
    except ProgrammingError:
        return False


def server_role() -> str:
    return str(inspection.first_column(connection, "SELECT current_user")[0])


def uninstall() -> None:
    """Lock every table and drop the rules. `install` must follow in the same transaction."""
    views = "SELECT viewname FROM pg_views WHERE schemaname = 'a2a' AND viewname ^@ %s"
    with connections[OWNER].cursor() as cursor:
        for view in inspection.first_column(connections[OWNER], views, _VIEW_PREFIX):
            cursor.execute(sql.SQL("DROP VIEW {}").format(sql.Identifier("a2a", view)))
        # Nodes of the first release use no view. This lock stops their writes before any table.
        cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", _PLATFORM_LOCK)
        tables = [sql.Identifier(name) for name in _protected_tables()]
        for table in tables:
            # With its policies gone, a forced table would look empty to a data migration.
            cursor.execute(sql.SQL("ALTER TABLE {} NO FORCE ROW LEVEL SECURITY").format(table))
        if tables:
            # Where one role both owns and serves, `a2a.grant_to` has taken some rights from it.
            cursor.execute("SELECT current_user")
            names = sql.SQL(", ").join(tables), sql.Identifier(cursor.fetchone()[0])
            cursor.execute(sql.SQL("GRANT ALL ON django_migrations, {} TO {}").format(*names))
        cursor.execute("DROP SCHEMA IF EXISTS a2a CASCADE")


def install(role: str) -> None:
    """Put this release's rules on the tables, and grant the server's role what they allow."""
    ending = sql.SQL(
        "CREATE FUNCTION a2a.rules_version() RETURNS text RETURN {version};"
        "CREATE VIEW {view} AS SELECT; GRANT SELECT ON {view} TO PUBLIC;"
        "CALL a2a.grant_to({role});"
    ).format(version=_version(), view=sql.SQL(release_view()), role=role)
    with connections[OWNER].cursor() as cursor:
        cursor.execute("CREATE SCHEMA a2a")
        cursor.execute(_source())
        cursor.execute(ending)
    if forgotten := [name for name, is_forced in _protected_tables().items() if not is_forced]:
        raise SetupError(
            f"The table {forgotten[0]} would lose its protection, since no call of a2a.protect "
            "names it. Nothing was changed."
        )


def _protected_tables() -> dict[str, bool]:
    """Map each of our tables that has row-level security to whether it is forced."""
    with connections[OWNER].cursor() as cursor:
        cursor.execute(
            "SELECT relname, relforcerowsecurity FROM pg_class"
            " WHERE relnamespace = to_regnamespace(quote_ident(current_schema()))"
            " AND relrowsecurity AND relname::text ^@ ANY (%s::text[]) ORDER BY relname",
            [inspection.table_prefixes(OWNER)],
        )
        return dict(cursor.fetchall())
