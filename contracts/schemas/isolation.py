"""Runs the validator in processes of its own.

A few hundred bytes of schema can ask for minutes of work or gigabytes of memory, in more ways than
can be listed, and the validator cannot be interrupted. A process can be. Each serves one thread at
a time and is kept for the next, so a check costs one round trip through a pipe.
"""

import atexit
import json
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.refusals import Code, Refusal

_PROGRAM = [sys.executable, "-P", str(Path(__file__).with_name("validator.py"))]
# The validator exits with these when it runs out of time, memory (Rust or Python) or stack.
_OVER_A_LIMIT = (-signal.SIGPROF, -signal.SIGABRT, 1, -signal.SIGSEGV, -signal.SIGBUS)

_idle: "deque[subprocess.Popen[bytes]]" = deque()


class TooCostly(Exception):
    """The validator ran out of time or memory."""


def faults_of(schema: str, content: str = "") -> list[tuple[list[Any], str]]:
    """Return the faults of the content, or else of the schema. Both must be one line of JSON."""
    process = _take()
    answer = b""
    with suppress(BrokenPipeError):
        if process.stdin and process.stdout:
            process.stdin.write(f"{schema}\n{content}\n".encode())
            process.stdin.flush()
            answer = process.stdout.readline()
    if not answer.endswith(b"\n"):
        if _finish(process) in _OVER_A_LIMIT:
            raise TooCostly
        raise Refusal(
            Code.UNAVAILABLE, "The schema check was cut short. Try again.", part="schemas"
        )

    faults, has_grown = json.loads(answer)
    if has_grown:
        _finish(process)
    else:
        _idle.append(process)
    return [(path, message) for path, message in faults]


def _take() -> "subprocess.Popen[bytes]":
    """Return the idle process used last, whose cache of schemas is the warmest, or a new one."""
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _finish(process)
        return process
    return subprocess.Popen(_PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _finish(process: "subprocess.Popen[bytes]") -> int:
    """Close a validator's input, which ends it, and return its exit code."""
    process.communicate()
    return process.returncode


@atexit.register
def _finish_all() -> None:
    while _idle:
        _finish(_idle.pop())
