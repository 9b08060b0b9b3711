"""Lists the platform's tables and sequences from PostgreSQL's catalog."""

from typing import Any

from psycopg import Connection, sql

from core.refusals import SetupError
from core.schema import inspection, rules


def tables(database: Connection[Any]) -> dict[str, list[str]]:
    """Return the column names of each of the platform's tables."""
    found = database.execute(
        """
        SELECT relname, pg_has_role(relowner, 'USAGE'), ARRAY(
            SELECT attname::text FROM pg_attribute
            WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            ORDER BY attnum
        )
        FROM pg_class class
        WHERE relnamespace = to_regnamespace(quote_ident(current_schema()))
          AND relkind IN ('r', 'p') AND NOT relispartition AND relname::text ^@ ANY (%s::text[])
        ORDER BY relname
        """,
        [inspection.table_prefixes(rules.OWNER)],
    ).fetchall()
    if not all(is_owned for _, is_owned, _ in found):
        raise SetupError("This needs the tables' owner. Put it in A2A_MIGRATION_DATABASE_URL.")
    return {name: columns for name, _, columns in found}


def sequences(database: Connection[Any], table: str, columns: list[str]) -> dict[str, int]:
    """Return the last number, used or not, that the sequence of each column has given out."""
    found = database.execute(
        "SELECT name, pg_sequence_last_value(pg_get_serial_sequence(quote_ident(%s), name))"
        " FROM unnest(%s::text[]) name",
        [table, columns],
    )
    return {column: last for column, last in found if last is not None}


def identifiers(names: list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))
