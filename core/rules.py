"""The rules that live in PostgreSQL: functions, row-level policies, triggers and grants.

Each app keeps them in `sql/`, as they are today. Everything in those files is in the schema `a2a`
or depends on it, so when one changes, that schema is dropped and rebuilt in one transaction.
"""

import hashlib
from functools import cache
from pathlib import Path

from django.apps import apps
from django.db import ProgrammingError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from psycopg import sql

from core import db

OWNER = "owner"  # the database alias of the role that owns the tables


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


def are_current() -> bool:
    """Whether the server's role finds the migrations and rules that this code expects."""
    try:
        return bool(db.call("rules_version") == _version())
    except ProgrammingError:
        return False


def install() -> None:
    """Bring the rules up to date, after the migrations. Does nothing if they already are."""
    if are_current():
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_user")
        (server_role,) = cursor.fetchone()
    ending = sql.SQL(
        "CREATE FUNCTION a2a.rules_version() RETURNS text RETURN {version};"
        "CALL a2a.grant_to({role});"
    ).format(version=_version(), role=server_role)
    with transaction.atomic(using=OWNER), connections[OWNER].cursor() as cursor:
        cursor.execute("DROP SCHEMA IF EXISTS a2a CASCADE; CREATE SCHEMA a2a;")
        cursor.execute(_source())
        cursor.execute(ending.as_string())
