"""The one place that turns a command's errors into a line and an exit code."""

import errno
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from django import db
from django.conf import settings
from psycopg.errors import DiskFull, ReadOnlySqlTransaction
from redis import RedisError, ResponseError

from a2a_comms.terminal import output
from core.refusals import Refusal, SetupError
from core.schema import inspection, rules

FAILED, UNREACHABLE = 1, 3
READ_ONLY_FIX = "Name the primary in DATABASE_URL, or turn default_transaction_read_only off."


class StoreFailed(SetupError):
    """The store of files cannot be used."""


@contextmanager
def one_line_errors() -> Iterator[None]:
    logging.getLogger("psycopg").setLevel(logging.ERROR)  # It logs a warning for errors it raises.
    try:
        yield
    except StoreFailed as error:
        _exit(UNREACHABLE, str(error))
    except (Refusal, SetupError) as error:
        _exit(FAILED, str(error))
    except (db.OperationalError, db.InterfaceError) as error:
        if isinstance(error.__cause__, DiskFull):
            _exit(FAILED, "PostgreSQL's disk is full. Free some space, and try again.")
        if settings.EMBEDDED_POSTGRESQL and "on socket" in str(error):
            _exit(UNREACHABLE, _not_running("PostgreSQL"))
        _exit(UNREACHABLE, f"Cannot use PostgreSQL: {cause(error)}. Check {_database_settings()}.")
    except db.ProgrammingError as error:
        _exit(FAILED, _why_refused(error))
    except db.InternalError as error:
        if not isinstance(error.__cause__, ReadOnlySqlTransaction):
            raise
        _exit(UNREACHABLE, f"PostgreSQL is read-only. {READ_ONLY_FIX}")
    except RedisError as error:
        if settings.EMBEDDED_REDIS and not isinstance(error, ResponseError):
            _exit(UNREACHABLE, _not_running("Redis"))
        _exit(UNREACHABLE, f"Cannot use Redis: {cause(error)}. Check REDIS_URL.")
    except BrokenPipeError:
        output.abandon_stdout()
    except OSError as error:
        if error.errno == errno.ENOSPC:
            _exit(FAILED, "The disk is full. Free some space, and try again.")
        where = f" {error.filename}" if error.filename else ""
        _exit(FAILED, f"Cannot use{where}: {error.strerror or error}.")


def _why_refused(error: db.ProgrammingError) -> str:
    """Explain why PostgreSQL refused a query, and advise migrating only where that can help."""
    try:
        with suppress(db.DatabaseError):
            inspection.require_known_to_server()
    except SetupError as refusal:
        return str(refusal)
    if rules.is_mismatch(error):
        return "The database is not migrated to this release yet. Run `a2a-server migrate`."
    return (
        f"PostgreSQL refused: {cause(error)}. Run `a2a-server migrate` with the database's "
        "owner in A2A_MIGRATION_DATABASE_URL."
    )


def _not_running(store: str) -> str:
    return (
        f"{store} is not running for {settings.A2A_DATA_FOLDER.path}. "
        "Start it with `a2a-server up`, or name another folder with --data-dir or A2A_DATA_DIR."
    )


def _database_settings() -> str:
    both = settings.DATABASES["default"]["USER"] != settings.DATABASES["owner"]["USER"]
    return "DATABASE_URL and A2A_MIGRATION_DATABASE_URL" if both else "DATABASE_URL"


def cause(error: Exception) -> str:
    line = str(error).partition("\n")[0].removeprefix("connection failed: ")
    return re.sub(r"\s+", " ", line).rstrip(". ")


def _exit(code: int, line: str) -> NoReturn:
    print(line, file=sys.stderr)
    sys.exit(code)
