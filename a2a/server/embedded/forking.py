"""Runs a `python -m` command in a fork of this process, which shares all that is loaded here."""

import multiprocessing
import os
import runpy
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from setproctitle import setproctitle

CAN_FORK = sys.platform == "linux"  # The system libraries of macOS may crash in a fork.


class Fork:
    """It has what the supervisor uses of `subprocess.Popen`.

    This process must hold no connection that the command would go on to use.
    """

    def __init__(
        self, command: Sequence[str | Path], log: int, *, env: Mapping[str, str], cwd: Path
    ) -> None:
        arguments = [*map(str, command[command.index("-m") + 1 :])]
        self._process = multiprocessing.get_context("fork").Process(
            target=_run, args=(arguments, log, env, cwd)
        )
        self._process.start()
        self.pid = self._process.pid or 0

    def poll(self) -> int | None:
        return self._process.exitcode

    def kill(self) -> None:
        self._process.kill()


def _run(arguments: list[str], log: int, environment: Mapping[str, str], folder: Path) -> None:
    """Give the fork the state of a process that has just been started, and run the module."""
    os.setsid()
    setproctitle(" ".join(arguments))  # This works only while the environment is unchanged.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    with Path(os.devnull).open("rb") as nothing:
        for source, standard in [(nothing.fileno(), 0), (log, 1), (log, 2)]:
            os.dup2(source, standard)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = arguments
    sys.modules.pop(arguments[0], None)  # runpy warns of a module that has been imported.
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
