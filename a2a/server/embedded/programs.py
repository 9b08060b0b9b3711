"""Finds PostgreSQL, Redis and Caddy on this machine, or downloads them from conda-forge."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from platformdirs import user_cache_path

from a2a.server.embedded.supervisor import report
from core.connections import OLDEST_POSTGRESQL
from core.refusals import SetupError

DOWNLOADED_POSTGRESQL = 17
OLDEST_REDIS = 6
OLDEST_CADDY = (2, 8)
# Packages install PostgreSQL in these folders without putting it on PATH.
_POSTGRESQL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


def postgresql(major: int | None, as_user: dict[str, Any]) -> Path:
    """Return the folder of `postgres` and `initdb`. Existing data needs its own `major` version."""
    usable = {}
    for folder in _system_postgresql() if settings.A2A_SYSTEM_PROGRAMS else ():
        found = _major_version(folder / "postgres", as_user)
        if found >= OLDEST_POSTGRESQL and (folder / "initdb").exists():
            usable[found] = folder
    wanted = major or max(usable, default=DOWNLOADED_POSTGRESQL)
    if wanted in usable:
        return usable[wanted]
    return download(f"PostgreSQL {wanted}", "postgresql", f"{wanted}.*", "DATABASE_URL")


def redis() -> Path:
    for name in ("valkey-server", "redis-server") if settings.A2A_SYSTEM_PROGRAMS else ():
        if (found := shutil.which(name)) and _major_version(Path(found), {}) >= OLDEST_REDIS:
            return Path(found)
    return valkey() / "valkey-server"


def valkey() -> Path:
    return download("Valkey (Redis)", "valkey-server", ">=8", "REDIS_URL")


def caddy() -> Path:
    if settings.A2A_SYSTEM_PROGRAMS and (found := shutil.which("caddy")):
        shown = re.match(r"v?([0-9]+)\.([0-9]+)", _output_of([found, "version"], {}))
        if shown and (int(shown[1]), int(shown[2])) >= OLDEST_CADDY:
            return Path(found)
    return download("Caddy", "caddy", "2.*") / "caddy"


def download(title: str, package: str, versions: str, setting: str | None = None) -> Path:
    """Install a package once for this user, and return its `bin` folder."""
    cache = _cache()
    prefix = cache / f"{package}-{re.sub('[^0-9]', '', versions)}"
    complete = prefix / "complete"
    if complete.exists():
        return prefix / "bin"
    # Under root, PostgreSQL runs as another user, who must be able to read these files.
    umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _install(title, f"{package} {versions}", prefix, setting)
                complete.touch()
    finally:
        os.umask(umask)
    return prefix / "bin"


def _cache() -> Path:
    if given := os.environ.get("A2A_CACHE_DIR", "").strip():
        return Path(given).expanduser().resolve()
    # Under root, PostgreSQL runs as another user, who cannot enter root's home.
    return Path("/var/cache/a2a-comms") if os.geteuid() == 0 else user_cache_path("a2a-comms")


def _system_postgresql() -> Iterator[Path]:
    for pattern in _POSTGRESQL_FOLDERS:
        yield from Path("/").glob(pattern)
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent


def _major_version(program: Path, as_user: dict[str, Any]) -> int:
    """Return the program's major version, or 0 if it does not run for that user."""
    match = re.search(r"(?:\) |v=)([0-9]+)", _output_of([str(program), "--version"], as_user))
    return int(match[1]) if match else 0


def _output_of(command: list[str], as_user: dict[str, Any]) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=10, cwd="/", **as_user
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return str(done.stdout)


def _install(title: str, spec: str, prefix: Path, setting: str | None) -> None:
    import rattler  # It is slow to import, and needed only for a download.

    async def solve_and_install() -> None:
        gateway = rattler.Gateway(cache_dir=prefix.parent / "index")
        records = await rattler.solve(
            ["conda-forge"], [spec], gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        report(f"Downloading {title}: {len(records)} packages, {megabytes:.0f} MB, into {prefix}")
        await rattler.install(
            records, prefix, prefix.parent / "packages", show_progress=sys.stderr.isatty()
        )

    report(f"{title} is not installed. Looking it up on conda-forge...")
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # The errors of rattler share no base class.
        cause = " ".join(str(error).split())[:300]
        other_way = f", or set {setting}" if setting else ""
        raise SetupError(
            f"Could not download {title} ({cause}). Install it yourself{other_way}."
        ) from None
