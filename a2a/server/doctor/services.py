"""Checks of PostgreSQL, Redis and the web server."""

from functools import partial
from typing import Any

import httpx
from django.conf import settings
from django.db import InternalError, OperationalError, connection
from django.utils import timezone
from psycopg.errors import ReadOnlySqlTransaction
from redis import RedisError, ResponseError

from a2a.server import errors
from a2a.server.doctor.findings import CheckFailed, CheckWarning
from a2a.server.embedded import https
from a2a_comms.protocol import address
from a2a_comms.terminal import wording
from core import db, redis
from core.refusals import SetupError
from core.schema import inspection, rules

NOTABLE_DRIFT_SECONDS = 5
_WILL_NOT_START = "The server will not start until that is done."
_START = "Start it with `a2a-server up`, or read its log in the data folder."
_column = partial(inspection.first_column, connection)


def postgresql() -> str:
    try:
        (version,) = _column("SHOW server_version")
    except OperationalError as error:
        fix = _START if settings.EMBEDDED_POSTGRESQL else "Check DATABASE_URL."
        raise CheckFailed(f"It does not answer: {errors.cause(error)}.", fix) from None
    except SetupError as error:
        raise CheckFailed(str(error), _WILL_NOT_START) from None
    return f"Version {version.split()[0]} answers, under a role that row-level security binds."


def durability() -> str:
    if off := _column(
        "SELECT name FROM pg_settings"
        " WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'"
    ):
        raise CheckFailed(
            f"With {' and '.join(off)} off, a crash can lose acknowledged writes.",
            "Turn that on in PostgreSQL's settings, also for the role and the database.",
        )
    return "A commit is on disk before it is acknowledged."


def clock() -> str:
    before = timezone.now()
    (theirs,) = _column("SELECT clock_timestamp()")
    drift = max(before - theirs, theirs - timezone.now()).total_seconds()
    if drift > NOTABLE_DRIFT_SECONDS:
        raise CheckWarning(f"It differs from PostgreSQL's by {wording.span(drift)}.", "Sync both.")
    return "It agrees with PostgreSQL's."


def schema() -> str:
    try:
        inspection.require_known_to_server()
    except inspection.UnknownSchema as error:
        raise CheckFailed(error.finding, error.fix) from None
    if not rules.are_current():
        raise CheckFailed("It is not up to date.", "Run: a2a-server migrate")
    return "It is this release's."


def writing() -> str:
    try:
        db.call("try_write")
    except InternalError as error:
        if not isinstance(error.__cause__, ReadOnlySqlTransaction):
            raise
        raise CheckFailed("PostgreSQL is read-only.", errors.READ_ONLY_FIX) from None
    return "PostgreSQL commits a write."


def isolation() -> str:
    if exposed := _column(
        "SELECT relname FROM pg_class JOIN pg_policy ON polrelid = pg_class.oid"
        " WHERE polname = 'in_scope' AND NOT (relrowsecurity AND relforcerowsecurity) ORDER BY 1"
    ):
        raise CheckFailed(
            f"Row-level security is not forced on {', '.join(exposed)}.",
            f"Run as its owner: ALTER TABLE {exposed[0]} "
            "ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        )
    return "Row-level security is forced on every protected table."


def redis_server() -> str:
    try:
        redis.check()
        memory: Any = redis.client().info("memory")
    except SetupError as error:
        raise CheckFailed(str(error), _WILL_NOT_START) from None
    except ResponseError as error:
        raise CheckFailed(
            f"It refuses a command: {errors.cause(error)}.",
            "Name a primary in REDIS_URL that has memory free, with a user that may run scripts.",
        ) from None
    except RedisError as error:
        fix = _START if settings.EMBEDDED_REDIS else "Check REDIS_URL."
        raise CheckFailed(f"It does not answer: {errors.cause(error)}.", fix) from None
    if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
        raise CheckFailed(
            "It evicts keys when it is full, and a read could then be replayed.",
            "Set its maxmemory-policy to noeviction.",
        )
    return "It runs a script that writes, and evicts no keys."


def web_server() -> str:
    url = settings.A2A_PUBLIC_URL
    fix = "Check that `a2a-server up` runs, and that A2A_PUBLIC_URL leads to it."
    is_remote = not address.is_loopback(url)
    trusted = httpx.create_ssl_context()
    if (own_root := https.root_certificate(settings.A2A_DATA_FOLDER)).exists():
        trusted.load_verify_locations(own_root)
    try:
        answer = httpx.get(f"{url}{address.API_ROOT}/ready", trust_env=is_remote, verify=trusted)
    except httpx.HTTPError as error:
        raise CheckFailed(f"{url} does not answer: {errors.cause(error)}.", fix) from None
    if answer.status_code != httpx.codes.OK:
        fix = f"Mend the other faults first. {fix}"
        raise CheckFailed(f"{url} is not ready: it answers {answer.status_code}.", fix)
    return f"{url} is ready."
