"""Migrating while the nodes go on serving."""

from django.core.management import call_command
from django.db import OperationalError, connections
from psycopg.errors import DeadlockDetected

from core import rules

TRIES = 10
_PLATFORM_LOCK = 1, 0  # as `a2a.lock_platform` has it, which the migration replaces


def migrate() -> None:
    """It locks the tables in another order than requests do, so PostgreSQL may end it.

    It then goes on with the agents' writes held back. Not at first, since a step may be long.
    """
    for tries_left in reversed(range(TRIES)):
        try:
            call_command("migrate", verbosity=0, skip_checks=True)
            return
        except OperationalError as error:
            if not (tries_left and isinstance(error.__cause__, DeadlockDetected)):
                raise
        with connections[rules.OWNER].cursor() as cursor:  # the command closes it, and so unlocks
            for lock in rules.MIGRATION_LOCK, _PLATFORM_LOCK:
                cursor.execute("SELECT pg_advisory_lock(%s, %s)", lock)
