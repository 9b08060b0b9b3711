"""A database of a test's own, as a managed service gives one, and all that is in it."""

from contextlib import contextmanager
from types import SimpleNamespace

import psycopg
from psycopg.rows import tuple_row

from a2a.server.embedded import stores
from a2a.server.embedded.supervisor import Supervisor
from tests.support.instance import unique

_DEFINITIONS = """
    SELECT concat_ws(' ', class.oid, relname, relrowsecurity, relforcerowsecurity, relacl,
                     attname, atttypid)
    FROM pg_class class LEFT JOIN pg_attribute ON attrelid = class.oid
    WHERE relnamespace IN (to_regnamespace('public'), to_regnamespace('a2a'))
    UNION ALL SELECT oid || proname FROM pg_proc WHERE pronamespace = to_regnamespace('a2a')
    UNION ALL SELECT oid || polname FROM pg_policy
    UNION ALL SELECT oid || tgname FROM pg_trigger
    UNION ALL SELECT app || name FROM django_migrations
"""


@contextmanager
def empty_database(instance):
    """Its address for each role. It lies in the instance's cluster, and no superuser owns it."""
    name = unique("managed").replace("-", "_")
    instance.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    instance.sql(f"CREATE DATABASE {name} OWNER {name}")
    urls = {
        role: instance.data.database_url(role).replace("/a2a?", f"/{name}?")
        for role in ("server", "superuser")
    }
    owner = f"postgresql://{name}:secret@/{name}?host={instance.data.sockets}/pg"
    try:
        yield SimpleNamespace(**urls, owner=owner)
    finally:
        instance.sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def database_alone(instance):
    """Runs only a stopped instance's PostgreSQL, so that no worker changes a row meanwhile."""
    with instance.data.claimed(), Supervisor(instance.data) as children:
        stores.start_postgresql(instance.data, children)
        yield instance.data.database_url("superuser")


def rows_of(url, query, *parameters):
    with psycopg.connect(url) as database:
        cursor = database.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description else []


def definitions(url):
    """Every table, column, grant, rule and migration. One that was made anew counts as another."""
    return set(rows_of(url, _DEFINITIONS))


def every_row(url, but=()):
    """As the superuser sees them, in every table that there is."""
    with psycopg.connect(url) as database:
        return rows_seen_by(database, but)


def rows_seen_by(database, but=()):
    cursor = database.cursor(row_factory=tuple_row)
    names = cursor.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {
        (name, row)
        for (name,) in names.fetchall()
        for (row,) in cursor.execute(f"SELECT to_jsonb(each)::text FROM {name} each")
        if name not in but
    }
