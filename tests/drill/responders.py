"""The processes that answer tasks for one agent, and the signals that strike them in mid-task."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from threading import Event, Lock, Thread

PROCESSES = 3
LEASE_SECONDS = 2
STALL_SECONDS = 2 * LEASE_SECONDS
_PROGRAM = Path(__file__).with_name("responder_process.py")


class Responders:
    """Each process has a cursor of its own, and is restarted as a service manager would."""

    def __init__(self, history, agent, callers):
        self._history, self._callers = history, [caller.name for caller in callers]
        # Their files are not on the disk that the drill fills, since they play other machines.
        self._folder = tempfile.TemporaryDirectory(prefix="a2a-drill-responders-")
        inherited = {name: text for name, text in os.environ.items() if not name.startswith("A2A_")}
        self._environment = inherited | agent.environment | {"A2A_CONFIG_DIR": self._folder.name}
        self._stopping, self._lock = Event(), Lock()
        self._processes, self._signals = {}, []
        self._threads = [
            Thread(target=self._supervise, args=[f"responder-{number}"], daemon=True)
            for number in range(PROCESSES)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        """They get Ctrl-C first, so that none leaves a write under way."""
        with self._lock:
            self._stopping.set()
        for signal_number in (signal.SIGINT, signal.SIGKILL):
            for process in self._processes.values():
                process.send_signal(signal_number)
            for thread in self._threads:
                thread.join(10)
        for log in Path(self._folder.name).glob("*.log"):
            self._history.responder_logs[log.name] = log.read_text()
        self._folder.cleanup()

    def strike(self, signal_number):
        """Send this to the next process that starts on a request which is marked as a target."""
        self._signals.append(signal_number)

    @property
    def strikes_to_come(self):
        return len(self._signals)

    def _supervise(self, name):
        log = Path(self._folder.name, f"{name}.log")
        while True:
            with self._lock, log.open("a") as stderr:
                if self._stopping.is_set():
                    return
                process = self._processes[name] = subprocess.Popen(
                    [sys.executable, "-P", _PROGRAM, name, *self._callers],
                    env=self._environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                )
            with process:
                was_interrupted = self._follow(process)
                code = process.wait()
            is_expected = code == -signal.SIGKILL or (was_interrupted and code == 0)
            if not (is_expected or self._stopping.is_set()):
                last_words = " ".join(log.read_text().splitlines()[-1:])
                self._history.surprises.append(f"{name} ended with {code}: {last_words}")
                self._stopping.wait(1)

    def _follow(self, process):
        """Copy its journal until it ends. Gives whether it was sent Ctrl-C."""
        sent = []
        for line in process.stdout:
            self._history.journal.append(entry := json.loads(line))
            with self._lock:
                is_ending = signal.SIGKILL in sent or signal.SIGINT in sent
                if is_ending or not (entry.get("is_target") and self._signals):
                    continue
                sent.append(self._signals.pop(0))
            process.send_signal(sent[-1])
            if sent[-1] == signal.SIGSTOP:
                self._stopping.wait(STALL_SECONDS)
                process.send_signal(signal.SIGCONT)
        return signal.SIGINT in sent
