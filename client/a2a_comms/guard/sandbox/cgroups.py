"""Limits memory, CPU and processes with a cgroup, where systemd has delegated one."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from a2a_comms.guard.policy.model import Resources

_CONTROLLERS = {"cpu", "memory", "pids"}
_PERIOD = 100_000  # microseconds


@cache
def delegated() -> Path | None:
    """Return the parent for runs' cgroups, or None. This process must leave it first."""
    with suppress(OSError):
        name = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        own = Path("/sys/fs/cgroup", name)
        offered = set((own / "cgroup.controllers").read_text().split())
        if offered >= _CONTROLLERS and os.getxattr(own, "user.delegate") == b"1":
            (own / "broker").mkdir(exist_ok=True)
            (own / "broker" / "cgroup.procs").write_text(str(os.getpid()))
            (own / "cgroup.subtree_control").write_text(" ".join(f"+{c}" for c in _CONTROLLERS))
            return own
    return None


def confine(group: Path, pid: int, resources: Resources) -> None:
    group.mkdir()
    (group / "memory.max").write_text(str(resources.memory_mb * 2**20))
    (group / "memory.oom.group").write_text("1")
    with suppress(OSError):  # a kernel without swap has no such file
        (group / "memory.swap.max").write_text("0")
    (group / "cpu.max").write_text(f"{max(round(resources.cpus * _PERIOD), 1000)} {_PERIOD}")
    # One extra process is allowed, so that the monitor sees the limit passed and ends the run.
    (group / "pids.max").write_text(str(resources.processes + 1))
    (group / "cgroup.procs").write_text(str(pid))


def release(group: Path) -> None:
    for _ in range(100):  # killed processes take a moment to leave
        with suppress(OSError):
            group.rmdir()
        if not group.exists():
            return
        time.sleep(0.01)
