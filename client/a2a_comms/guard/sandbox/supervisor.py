"""Supervises a run until it ends: writes its input, reads its output and enforces its limits."""

import ctypes
import os
import selectors
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, NamedTuple

from a2a_comms.guard.sandbox.sandbox import Sandbox

_POLL_SECONDS = 0.05
_PIDFD_OPEN = 434
MAX_OUTPUT = 2**20


class RunResult(NamedTuple):
    code: int
    #: Why the guard stopped the run, as a clause.
    stopped: str | None = None
    stdout: bytes = b""
    stderr: bytes = b""


def supervise(
    sandbox: Sandbox,
    command: Sequence[str],
    environment: Mapping[str, str],
    stdin: bytes | None,
    stop_reason: Callable[[], str | None],
    waited_seconds: Callable[[], float],
) -> RunResult:
    """Run the command to its end. Without `stdin`, it gets this process's own three streams.

    `waited_seconds` gives how long it has waited for somebody. That time does not count towards its
    limit, except for the part in which it used a processor.
    """
    with ExitStack() as stack:
        streams = _Streams(stack)
        exit_signal = _open_pidfd(sandbox.process.pid)
        stack.callback(os.close, exit_signal)
        streams.selector.register(exit_signal, selectors.EVENT_READ)
        with ExitStack() as theirs:
            stdio = [0, 1, 2] if stdin is None else streams.open(stdin, theirs)
            sandbox.start_command(command, environment, stdio)

        monitor, seconds = sandbox.monitor(), sandbox.plan.profile.resources.seconds
        deadline, next_poll = (time.monotonic() + each for each in (seconds, _POLL_SECONDS))
        stopped, waited, used = None, 0.0, 0.0
        while not stopped and exit_signal not in streams.pump(next_poll - time.monotonic()):
            stopped = streams.overflow()
            if not stopped and time.monotonic() >= next_poll:
                exceeded, before = monitor.exceeded_limit(), (waited, used)
                waited, used = waited_seconds(), monitor.cpu_seconds
                deadline += max(waited - before[0] - max(used - before[1], 0), 0)
                is_late = time.monotonic() > deadline
                stopped = f"it ran for more than {seconds:g} s" if is_late else None
                stopped = stopped or exceeded or stop_reason()
                next_poll = time.monotonic() + _POLL_SECONDS
        code = sandbox.kill()
        streams.selector.unregister(exit_signal)
        while not streams.overflow() and streams.pump(0):
            pass
        stopped = stopped or streams.overflow() or monitor.exceeded_disk_limit()
        return RunResult(code, stopped, bytes(streams.stdout), bytes(streams.stderr))


def _open_pidfd(pid: int) -> int:
    """Make the system call itself, since a Python built on an old glibc has no `os.pidfd_open`."""
    call = ctypes.CDLL(None, use_errno=True).syscall
    if (descriptor := int(call(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0))))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class _Streams:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.selector = stack.enter_context(selectors.PollSelector())
        self.stdout, self.stderr = bytearray(), bytearray()
        self._unsent = memoryview(b"")

    def open(self, stdin: bytes, theirs: ExitStack) -> list[int]:
        """Open pipes for stdin, stdout and stderr, and return the command's ends of them."""
        self._unsent = memoryview(stdin)
        ends = []
        for sink in (None, self.stdout, self.stderr):
            reading, writing = os.pipe()
            own, other = (writing, reading) if sink is None else (reading, writing)
            theirs.callback(os.close, other)
            os.set_blocking(own, False)
            file = self._stack.enter_context(os.fdopen(own, "wb" if sink is None else "rb", 0))
            event = selectors.EVENT_WRITE if sink is None else selectors.EVENT_READ
            self.selector.register(own, event, (file, sink))
            ends.append(other)
        return ends

    def pump(self, seconds: float) -> list[int]:
        """Move what data can be moved, and return the descriptors that were ready."""
        ready = [key for key, _ in self.selector.select(max(seconds, 0))]
        for key in ready:
            if key.data and not self._transfer(*key.data):
                self.selector.unregister(key.fd)
                key.data[0].close()
        return [key.fd for key in ready]

    def overflow(self) -> str | None:
        is_too_long = max(len(self.stdout), len(self.stderr)) > MAX_OUTPUT
        return "it printed more than 1 MiB" if is_too_long else None

    def _transfer(self, file: IO[bytes], sink: bytearray | None) -> bool:
        """Read or write one chunk, and return False once the pipe is finished."""
        if sink is not None:
            sink += (chunk := file.read(65536)) or b""
            return chunk != b""
        try:
            self._unsent = self._unsent[file.write(self._unsent[:65536]) or 0 :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)
