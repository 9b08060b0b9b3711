"""Runs `a2a-server` in a fork of a process that has its libraries loaded and has read no setting.

Imports are nine tenths of what a command costs. The fork still has arguments, an environment,
streams and an exit code of its own, and loads the settings and models itself.
"""

import multiprocessing
import os
import runpy
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.support.programs.preloaded"])


def can_run(environment):
    """Python reads its own variables only as it starts, and macOS's libraries forbid a fork."""

    def pythons(variables):
        return {name: value for name, value in variables.items() if name.startswith("PYTHON")}

    return sys.platform == "linux" and pythons(environment) == pythons(os.environ)


def run(arguments, environment, stdin="", seconds=300):
    with TemporaryDirectory() as folder, ExitStack() as stack:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        process = _forks.Process(target=_main, args=(arguments, environment, streams))
        process.start()
        stack.callback(process.terminate)
        process.join(seconds)
        assert process.exitcode is not None, f"{arguments} never ended"
        output = [stream.read_text() for stream in streams[1:]]
        return CompletedProcess(arguments, process.exitcode, *output)


def _main(arguments, environment, streams):
    for descriptor, (stream, mode) in enumerate(zip(streams, "rww", strict=True)):
        with stream.open(mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv[1:] = arguments
    os.environ.clear()
    os.environ.update(environment)
    runpy.run_module("a2a.server", run_name="__main__", alter_sys=True)
