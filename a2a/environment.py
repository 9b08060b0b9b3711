"""Reading settings from environment variables, with one clear line for a bad one."""

import ipaddress
import os
from typing import Any
from urllib.parse import urlsplit

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from a2a_comms.protocol import typos
from core.refusals import SetupError

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

SHORTEST_SECRET = 32
# So that a thread gets free again when the database's machine has vanished.
_TIMEOUTS = {
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
# The settings that have been read, and those that are read elsewhere or only sometimes.
_known = {"A2A_DATA_DIR", "A2A_CACHE_DIR", "A2A_MIGRATION_DATABASE_URL"}


def refuse_near_misses() -> None:
    """Call once every setting has been read."""
    if fault := typos.in_environment(_known):
        raise SetupError(fault)


def text(name: str) -> str:
    _known.add(name)
    return os.environ.get(name, "").strip()


def entries(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def whole(name: str, default: int, *, lowest: int = 1, highest: int = 2**31 - 1) -> int:
    try:
        value = int(text(name) or default)
    except ValueError:
        value = lowest - 1
    if not lowest <= value <= highest:
        raise SetupError(
            f"{name} must be a whole number from {lowest} to {highest}, not {text(name)!r}."
        )
    return value


def flag(name: str, default: bool) -> bool:
    value = text(name).lower()
    if value not in ("", "1", "true", "yes", "on", "0", "false", "no", "off"):
        raise SetupError(f"{name} must be true or false, not {text(name)!r}.")
    return value in ("1", "true", "yes", "on") if value else default


def networks(name: str) -> list[Network]:
    try:
        return [ipaddress.ip_network(entry, strict=False) for entry in entries(name)]
    except ValueError as error:
        raise SetupError(f"{name} must list addresses or CIDR networks: {error}.") from None


def secrets(name: str) -> list[str]:
    if any(len(entry) < SHORTEST_SECRET for entry in entries(name)):
        raise SetupError(
            f"{name} needs at least {SHORTEST_SECRET} random characters. "
            "Make them with: openssl rand -hex 32"
        )
    return entries(name)


def origin(name: str) -> str:
    value = text(name).rstrip("/")
    try:
        parts = urlsplit(value)
        is_origin = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_origin = False
    if value and not (is_origin and not (parts.path or parts.query or parts.fragment)):
        raise SetupError(f"{name} must be an origin such as https://a2a.example, not {value!r}.")
    return value.lower()


def database(name: str, url: str) -> dict[str, Any]:
    """Django's settings for a PostgreSQL URL. A fault never quotes the URL: it holds a password."""
    try:
        options = conninfo_to_dict(url)
    except ProgrammingError:
        options = {}
    if not options.get("dbname"):
        raise SetupError(f"{name} must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE.")
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "USER": options.pop("user", ""),
        "PASSWORD": options.pop("password", ""),
        "HOST": options.pop("host", ""),
        "PORT": options.pop("port", ""),
        "OPTIONS": {"application_name": "a2a-comms", **_TIMEOUTS, **options},
        # A process has a fixed, small number of threads, and each keeps one connection.
        "CONN_MAX_AGE": None,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # they do not survive PgBouncer
    }


def redis_url(name: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("redis", "rediss", "unix") and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SetupError(f"{name} must look like redis://HOST:6379/0 or unix:///PATH.")
    return url
