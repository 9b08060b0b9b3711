"""Telling a store that is down from a fault in our own code."""

from django.db import DatabaseError, InterfaceError, OperationalError, ProgrammingError
from psycopg.errors import DiskFull, IdleInTransactionSessionTimeout, ReadOnlySqlTransaction
from redis import RedisError, ResponseError

from core import async_db, async_redis, redis
from core.refusals import Code, Refusal, SetupError
from core.schema import rules

POSTGRESQL, REDIS, MIGRATIONS = "postgresql", "redis", "migrations"
_MISMATCH = "The database's migrations do not match this server."


def as_outage(error: BaseException | None) -> Refusal | None:
    """Return the refusal to give for this error, if the fault lies with a store or the set-up."""
    if isinstance(error, ResponseError):
        return _unavailable(REDIS, "Redis refuses commands; the server's log says why.")
    if isinstance(error, RedisError):
        return _unavailable(REDIS, "Redis is not answering.")
    if isinstance(error, OperationalError) and isinstance(error.__cause__, DiskFull):
        return _unavailable(POSTGRESQL, "PostgreSQL's disk is full.")
    if isinstance(error, DatabaseError) and isinstance(error.__cause__, ReadOnlySqlTransaction):
        return _unavailable(POSTGRESQL, "PostgreSQL is read-only.")
    if isinstance(error, OperationalError | InterfaceError) or (
        isinstance(error, DatabaseError)
        and isinstance(error.__cause__, IdleInTransactionSessionTimeout)
    ):
        return _unavailable(POSTGRESQL, "PostgreSQL is not answering.")
    if rules.is_mismatch(error):
        return _unavailable(MIGRATIONS, _MISMATCH)
    if isinstance(error, SetupError):
        return _unavailable("settings", "The server is set up wrongly; its log says how.")
    return None


def overdue() -> Refusal:
    return Refusal(
        Code.UNAVAILABLE,
        "PostgreSQL is not answering, or the server is overloaded. A write may still take effect, "
        "so repeat it with the same idempotency key.",
        part=POSTGRESQL,
    )


async def check_ready() -> None:
    """Write to both stores, over the connections that every signed request uses."""
    try:
        await async_db.call_row("try_write")
    except ProgrammingError:
        raise _unavailable(MIGRATIONS, _MISMATCH) from None
    await async_redis.ask("EVAL", *redis.PROBE)


def _unavailable(part: str, cause: str) -> Refusal:
    return Refusal(Code.UNAVAILABLE, f"{cause} Try again shortly.", part=part)
