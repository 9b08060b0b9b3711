"""Measures a run from outside, so that its limits hold without a cgroup too."""

import math
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from a2a_comms.guard.policy.model import Resources

#: Runs must leave this much disk free. Playgrounds could fill it, since each conversation has one.
RESERVE_MB = 256
_MB = 2**20
_MIN_FILE_BYTES = 4096  # every file counts as this many bytes, so that empty ones are not free
_MAX_DEPTH = 100  # a walk holds two descriptors for each level
# Positions in /proc/PID/stat, counted from after the program's name.
_TIMES, _THREADS, _RESIDENT = slice(11, 15), 17, 21


class ResourceMonitor:
    def __init__(
        self,
        resources: Resources,
        proc: Path,
        group: int | None,
        persistent: Sequence[Path],
        temporary: Sequence[Path],
        outgoing: Sequence[Path],
    ) -> None:
        """Monitor the processes of `group` in the folder `proc`, or all of them without a group."""
        self._resources, self._proc, self._group = resources, proc, group
        self._persistent, self._temporary, self._outgoing = persistent, temporary, outgoing
        self._next_walk = 0.0
        #: The processor time of the run so far, as `exceeded_limit` last measured it.
        self.cpu_seconds = 0.0

    def exceeded_limit(self) -> str | None:
        """Return a clause that names the limit which the run has passed, or None."""
        limits, members, tasks, pages, ticks = self._resources, [], 0, 0, 0
        for folder, fields in self._processes():
            members.append(folder)
            ticks += sum(map(int, fields[_TIMES]))
            tasks, pages = tasks + int(fields[_THREADS]), pages + int(fields[_RESIDENT])
            if tasks > limits.processes + 1:  # one process belongs to the sandbox
                return f"it had more than {limits.processes} processes and threads"
        self.cpu_seconds = ticks / os.sysconf("SC_CLK_TCK")
        most = limits.memory_mb * _MB
        # Resident sizes count shared pages many times but are cheap to read, so they come first.
        if pages * os.sysconf("SC_PAGE_SIZE") > most and sum(map(_pss_bytes, members)) > most:
            return f"it used more than {limits.memory_mb} MB of memory"
        if any(map(is_disk_low, self._persistent)):
            return f"the disk had less than {RESERVE_MB} MB free"
        if (started := time.monotonic()) < self._next_walk:
            return None
        found = self.exceeded_disk_limit(members)
        self._next_walk = time.monotonic() + 5 * (time.monotonic() - started)
        return found

    def exceeded_disk_limit(self, members: Sequence[Path] = ()) -> str | None:
        limits = self._resources
        if is_larger(self._persistent, limits.playground_mb):
            return (
                f"its playground held more than {limits.playground_mb} MB, or could not be measured"
            )
        if any(is_larger([each], limits.tmp_mb) for each in self._temporary):
            return f"its temporary files took more than {limits.tmp_mb} MB"
        if is_larger(self._outgoing, limits.files_mb):
            return (
                f"its out/ held more than {limits.files_mb} MB (resources.files_mb), or could not "
                "be measured"
            )
        nameless = {inode: size for each in members for inode, size in _deleted_files(each)}
        if sum(nameless.values()) > (limits.playground_mb + limits.tmp_mb) * _MB:
            return "it held deleted files open that were larger than its folders may be"
        return None

    def _processes(self) -> Iterator[tuple[Path, list[bytes]]]:
        for name in filter(str.isdigit, os.listdir(self._proc)):  # noqa: PTH208
            with suppress(OSError, IndexError):
                if self._group is None or os.getpgid(int(name)) == self._group:
                    folder = self._proc / name
                    fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                    if len(fields) > _RESIDENT:
                        yield folder, fields


def pin(pid: int, cpus: float) -> bool:
    """Pin a process and its children to `cpus` cores. Return False if that is all the cores."""
    cores = sorted(os.sched_getaffinity(0))
    if (count := math.ceil(cpus)) >= len(cores):
        return False
    os.sched_setaffinity(pid, [cores[(pid + each) % len(cores)] for each in range(count)])
    return True


def is_disk_low(folder: Path, wanted_bytes: int = 0) -> bool:
    with suppress(FileNotFoundError):  # the folder is moved away when its session ends
        disk = os.statvfs(folder)
        return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < RESERVE_MB * _MB + wanted_bytes
    return False


def is_larger(folders: Sequence[Path], megabytes: int) -> bool:
    """Return whether the folders hold more than `megabytes`, or cannot be measured."""
    left = megabytes * _MB
    try:
        for folder in folders:
            left = _bytes_left(folder, None, left, _MAX_DEPTH)
    except OSError:
        return True
    return left < 0


def _bytes_left(name: Path | str, parent: int | None, left: int, depth: int) -> int:
    # Unlike `os.fwalk`, this opens no link's target, and no pipe that a folder was swapped for.
    try:
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except (FileNotFoundError, NotADirectoryError):
        return left
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    left -= max(status.st_blocks * 512, _MIN_FILE_BYTES)
                    if stat.S_ISDIR(status.st_mode):
                        left = _bytes_left(entry.name, folder, left, depth - 1) if depth else -1
                if left < 0:
                    break
    finally:
        os.close(folder)
    return left


def _pss_bytes(process: Path) -> int:
    """Return a process's proportional set size, which splits shared pages among their users."""
    with suppress(OSError, IndexError):
        return int((process / "smaps_rollup").read_text().split("\nPss:")[1].split()[0]) * 1024
    with suppress(OSError, IndexError):
        return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _deleted_files(process: Path) -> Iterator[tuple[int, int]]:
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                status = descriptor.stat()
                if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                    yield status.st_ino, status.st_blocks * 512
