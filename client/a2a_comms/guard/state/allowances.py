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
            database.rows(
                "DELETE FROM uses WHERE profile = ? AND allowance = ? AND at <= ?",
                *(profile, allowance, now - _HOUR),
            )
            database.rows("INSERT INTO uses VALUES (?, ?, ?)", profile, allowance, now)
    return wait


def used(database: Database, profile: str, allowance: str) -> int:
    """Count the uses of the last hour."""
    statement = "SELECT count(*) FROM uses WHERE profile = ? AND allowance = ? AND at > ?"
    return int(database.row(statement, profile, allowance, time.time() - _HOUR)[0])


def wait_for(database: Database, profile: str, allowance: str, limit: int) -> int:
    if not limit:
        return _HOUR
    row = database.row(
        "SELECT at FROM uses WHERE profile = ? AND allowance = ? ORDER BY at DESC LIMIT 1 OFFSET ?",
        *(profile, allowance, limit - 1),
    )
    return max(math.ceil(row["at"] + _HOUR - time.time()), 0) if row else 0
