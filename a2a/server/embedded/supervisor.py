"""Starts, restarts and stops the launcher's child processes, even those left by a crash."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from a2a.server.data_folder import DataFolder
from a2a.server.embedded.forking import Fork
from core.refusals import SetupError

START_SECONDS = 120  # PostgreSQL may have a long write-ahead log to replay.
STOP_SECONDS = 8
STEADY_SECONDS = 10  # A child that ran this long is restarted after the shortest pause.
MAX_PAUSE_SECONDS = 10
RECORD = "children.json"


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    options: dict[str, Any] = field(default_factory=dict)  # These go to `subprocess.Popen`.
    stop_signal: int = signal.SIGTERM
    is_store: bool = False
    is_forked: bool = False  # Its command is then `python -m`, and its options are those of `Fork`.
    is_restarted: bool = True  # If not, whoever started it must `forget` it once it has ended.
    before_start: Callable[[], None] = lambda: None

    process: "subprocess.Popen[bytes] | Fork | None" = None
    started_at: float = 0
    pause: float = 0
    restart_at: float | None = None


class Supervisor:
    """Runs each child in a process group of its own, so that Ctrl-C reaches only the launcher."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._children: list[Child] = []
        self._is_recorded = True

    def __enter__(self) -> "Supervisor":
        self._stop_leftovers()
        return self

    def __exit__(self, *_: object) -> None:
        _stop({child.process.pid: child for child in self._children if child.process})
        (self._folder.path / RECORD).unlink(missing_ok=True)

    def start(self, child: Child) -> None:
        self._children.append(child)
        self._spawn(child)
        self._record()

    def forget(self, child: Child) -> None:
        self._children.remove(child)
        self._is_recorded = False

    def wait_until(self, is_ready: Callable[[], bool], child: Child) -> None:
        def check() -> bool:
            if is_ready():
                return True
            for each in self._children:
                if each.process and each.process.poll() is not None:
                    raise SetupError(f"{each.name} did not start. {self._log_excerpt(each)}")
            return False

        if not wait_for(check, START_SECONDS):
            raise SetupError(f"{child.name} is still not ready. {self._log_excerpt(child)}")

    def restart_stopped(self) -> None:
        """Restart each child that has died, after a pause that grows if it keeps dying."""
        for child in self._children:
            if child.is_restarted:
                self._restart_if_stopped(child)
        if not self._is_recorded:
            with suppress(OSError):  # If the disk is full, the next call tries again.
                self._record()

    def _restart_if_stopped(self, child: Child) -> None:
        now = time.monotonic()
        if child.process and child.process.poll() is not None:
            _kill_group(child.process.pid)
            child.process = None
            if now - child.started_at > STEADY_SECONDS:
                child.pause = 0
            self._restart_later(child, "stopped")
        elif child.restart_at is not None and now >= child.restart_at:
            try:
                self._spawn(child)
            except OSError as error:
                self._restart_later(child, f"could not start ({error.strerror})")

    def _restart_later(self, child: Child, because: str) -> None:
        child.pause = min(max(child.pause * 2, 1), MAX_PAUSE_SECONDS)
        child.restart_at = time.monotonic() + child.pause
        report(
            f"{child.name} {because}, and restarts in {child.pause:.0f} s. "
            f"Its log is {self._log(child)}"
        )

    def _spawn(self, child: Child) -> None:
        child.before_start()
        with self._log(child).open("ab") as log:
            if child.is_forked:
                child.process = Fork(child.command, log.fileno(), **child.options)
            else:
                child.process = subprocess.Popen(
                    child.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **child.options,
                )
        child.started_at, child.restart_at = time.monotonic(), None
        self._is_recorded = False

    def _log(self, child: Child) -> Path:
        return self._folder.logs / f"{child.name.split()[-1].lower()}.log"

    def _log_excerpt(self, child: Child) -> str:
        lines = self._log(child).read_text(errors="replace").splitlines()[-20:] or [""]
        errors = [line for line in lines if any(w in line for w in ("FATAL", "Error", "ERROR"))]
        return f"{self._log(child)} says: {(errors or lines)[-1].strip()}"

    def _record(self) -> None:
        entries = []
        for child in self._children:
            with suppress(psutil.Error):
                if child.process:
                    pid = child.process.pid
                    entries.append([pid, _start_time(pid), child.stop_signal, child.is_store])
        self._folder.write(RECORD, json.dumps({"boot": _boot_id(), "children": entries}))
        self._is_recorded = True

    def _stop_leftovers(self) -> None:
        """Stop the children that an earlier launcher left running when it was killed."""
        try:
            record = json.loads((self._folder.path / RECORD).read_text())
        except (FileNotFoundError, ValueError):
            return
        if record["boot"] != _boot_id():
            return
        leftovers = {}
        for pid, start_time, stop_signal, is_store in record["children"]:
            # A process id is reused only once its group is empty. So a group whose leader is gone
            # is still ours, but a leader with another start time is an unrelated process.
            with suppress(psutil.Error):
                if abs(_start_time(pid) - start_time) > 1:
                    continue
            leftovers[pid] = Child("", [], stop_signal=stop_signal, is_store=is_store)
        if _alive(leftovers):
            report("Stopping what the last run left behind...")
            _stop(leftovers)


def wait_for(is_done: Callable[[], bool], seconds: float) -> bool:
    """Poll `is_done` for up to `seconds`, and return whether it came true."""
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def report(line: str) -> None:
    """Print to stderr, and ignore a failure. A full disk must not stop the launcher."""
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def _boot_id() -> str:
    """Identify the current boot. Linux's boot time shifts with its clock, so its id comes first."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    return str(round(psutil.boot_time()))


def _start_time(pid: int) -> float:
    return psutil.Process(pid).create_time() - psutil.boot_time()


def _stop(children: dict[int, Child]) -> None:
    """Stop children, given by process id. The stores go last, so that requests can finish."""
    _stop_together({pid: child for pid, child in children.items() if not child.is_store})
    _stop_together({pid: child for pid, child in children.items() if child.is_store})


def _stop_together(children: dict[int, Child]) -> None:
    for pid, child in children.items():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, child.stop_signal)
    wait_for(lambda: _alive(children).isdisjoint(children), STOP_SECONDS)
    for pid in children:
        _kill_group(pid)
    wait_for(lambda: not _alive(children), STOP_SECONDS)
    for child in children.values():
        if child.process:
            child.process.poll()


def _alive(groups: Container[int]) -> set[int]:
    """Return the ids of the running processes in these process groups."""
    members = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) in groups and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                members.add(pid)
    return members


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
