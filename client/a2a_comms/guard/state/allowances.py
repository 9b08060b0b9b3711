"""Hourly limits. They belong to the profile, so neither a new session nor a restart resets one."""

import math
import time

from a2a_comms.guard.state.database import Database

_HOUR = 3600


def spend(database: Database, profile: str, allowance: str, limit: int) -> int:
    """Count one use and return 0, or at the limit return the seconds until the next is allowed."""
    now = time.time()
    with database.transaction():
        wait = wait_for(database, profile, allowance, limit)
        if not wait:
            add(database, profile, allowance, now)
    return wait


def add(database: Database, profile: str, allowance: str, at: float, kept: int = _HOUR) -> None:
    """Count a use, and forget those that are more than `kept` seconds older."""
    database.rows(
        "DELETE FROM uses WHERE profile = ? AND allowance = ? AND at <= ?",
        *(profile, allowance, at - kept),
    )
    database.rows("INSERT INTO uses VALUES (?, ?, ?)", profile, allowance, at)


def take_back(database: Database, profile: str, allowance: str, at: float) -> None:
    statement = "DELETE FROM uses WHERE profile = ? AND allowance = ? AND at = ?"
    database.rows(statement, profile, allowance, at)


def used(database: Database, profile: str, allowance: str) -> int:
    """Count the uses of the last hour."""
    statement = "SELECT count(*) FROM uses WHERE profile = ? AND allowance = ? AND at > ?"
    return int(database.row(statement, profile, allowance, time.time() - _HOUR)[0])


def wait_for(
    database: Database, profile: str, allowance: str, limit: int, seconds: float = _HOUR
) -> int:
    """Return how long it is until fewer than `limit` uses lie within the last so many seconds."""
    if not limit:
        return _HOUR
    row = database.row(
        "SELECT at FROM uses WHERE profile = ? AND allowance = ? ORDER BY at DESC LIMIT 1 OFFSET ?",
        *(profile, allowance, limit - 1),
    )
    return max(math.ceil(row["at"] + seconds - time.time()), 0) if row else 0
