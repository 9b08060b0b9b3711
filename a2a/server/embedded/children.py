"""The processes that `up` starts: watching, restarting and stopping them, also after a crash."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from a2a.server.data_folder import DataFolder
from core.refusals import SetupError

START_SECONDS = 120  # PostgreSQL may have a long log to replay
STOP_SECONDS = 8
STEADY_SECONDS = 10  # a child that ran this long is restarted after the shortest pause
LONGEST_PAUSE = 10
RECORD = "children.json"


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    options: dict[str, Any] = field(default_factory=dict)  # for `subprocess.Popen`
    stop_signal: int = signal.SIGTERM
    is_store: bool = False
    before_start: Callable[[], None] = lambda: None

    process: "subprocess.Popen[bytes] | None" = None
    started_at: float = 0
    pause: float = 0
    restart_at: float | None = None


class Children:
    """Each child leads a process group of its own, so that Ctrl-C reaches only the launcher."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._children: list[Child] = []
        self._is_recorded = True

    def __enter__(self) -> "Children":
        self._stop_leftovers()
        return self

    def __exit__(self, *_: object) -> None:
        _stop([(child.process.pid, child) for child in self._children if child.process])
        (self._folder.path / RECORD).unlink(missing_ok=True)

    def start(self, child: Child) -> None:
        self._children.append(child)
        self._spawn(child)
        self._record()

    def wait_until(self, is_ready: Callable[[], bool], child: Child) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            for each in self._children:
                if each.process and each.process.poll() is not None:
                    raise SetupError(f"{each.name} did not start. {self._last_words(each)}")
            if time.monotonic() > deadline:
                raise SetupError(f"{child.name} is still not ready. {self._last_words(child)}")
            time.sleep(0.05)

    def keep_running(self, meanwhile: Callable[[], None]) -> None:
        """Restart whatever dies, more slowly if it keeps dying. Ends only by a signal."""
        while True:
            time.sleep(0.25)
            meanwhile()
            for child in self._children:
                self._revive(child)
            if not self._is_recorded:
                with suppress(OSError):  # on a full disk, until there is room again
                    self._record()

    def _revive(self, child: Child) -> None:
        now = time.monotonic()
        if child.process and child.process.poll() is not None:
            _signal_group(child.process.pid, signal.SIGKILL)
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
        child.pause = min(max(child.pause * 2, 1), LONGEST_PAUSE)
        child.restart_at = time.monotonic() + child.pause
        tell(
            f"{child.name} {because}, and restarts in {child.pause:.0f} s. "
            f"Its log is {self._log(child)}"
        )

    def _spawn(self, child: Child) -> None:
        child.before_start()
        with self._log(child).open("ab") as log:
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

    def _last_words(self, child: Child) -> str:
        lines = self._log(child).read_text(errors="replace").splitlines()[-20:] or [""]
        telling = [line for line in lines if any(w in line for w in ("FATAL", "Error", "ERROR"))]
        return f"{self._log(child)} says: {(telling or lines)[-1].strip()}"

    def _record(self) -> None:
        entries = []
        for child in self._children:
            with suppress(psutil.Error):
                if child.process:
                    pid = child.process.pid
                    entries.append([pid, _birth(pid), child.stop_signal, child.is_store])
        self._folder.write(RECORD, json.dumps({"boot": _boot(), "children": entries}))
        self._is_recorded = True

    def _stop_leftovers(self) -> None:
        """Stop what a launcher that was killed left running on this folder."""
        try:
            record = json.loads((self._folder.path / RECORD).read_text())
        except (FileNotFoundError, ValueError):
            return
        if record["boot"] != _boot():
            return
        leftovers = []
        for pid, birth, stop_signal, is_store in record["children"]:
            # A process id is reused only once its group is empty, so a group whose leader is
            # gone is still ours, and a leader that was born at another time is not.
            with suppress(psutil.Error):
                if abs(_birth(pid) - birth) > 1:
                    continue
            leftovers.append((pid, Child("", [], stop_signal=stop_signal, is_store=is_store)))
        if _alive({pid for pid, _ in leftovers}):
            print("Stopping what the last run left behind...", file=sys.stderr)
            _stop(leftovers)


def tell(line: str) -> None:
    """Our own output may go to a full disk too, and that must not stop the platform."""
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def _boot() -> str:
    """What tells this run of the machine from the last. Linux's boot time moves with its clock."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    return str(round(psutil.boot_time()))


def _birth(pid: int) -> float:
    return psutil.Process(pid).create_time() - psutil.boot_time()


def _stop(groups: list[tuple[int, Child]]) -> None:
    """The stores go last, so that requests under way can finish."""
    for stores in (False, True):
        turn = {pid: child for pid, child in groups if child.is_store == stores}
        for pid, child in turn.items():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, child.stop_signal)
        _wait(set(turn), leaders_only=True)
        for pid in turn:
            _signal_group(pid, signal.SIGKILL)
        _wait(set(turn), leaders_only=False)
        for child in turn.values():
            if child.process:
                child.process.poll()


def _wait(groups: set[int], *, leaders_only: bool) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline:
        alive = _alive(groups)
        if not (alive & groups if leaders_only else alive):
            return
        time.sleep(0.05)


def _alive(groups: set[int]) -> set[int]:
    """The running members of these process groups."""
    members = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) in groups and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                members.add(pid)
    return members


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)
