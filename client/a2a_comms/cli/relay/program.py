"""Hands an event to the user's command. A peer's text goes to its stdin and nowhere else."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from a2a_comms import safe_text
from a2a_comms.cli.relay.errors import EventFailed, OutputBroken
from a2a_comms.sdk.models import Event

_STDERR = 2
_SHELL_CANNOT_RUN = (126, 127)


class Program:
    def __init__(self, command: str, timeout: float, environment: Mapping[str, str]) -> None:
        self._command, self._timeout, self._environment = command, timeout, environment

    def __call__(self, event: Event) -> None:
        with subprocess.Popen(  # noqa: S602 (the user's own command, with nothing put into it)
            self._command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=_STDERR,  # our own stdout holds only events
            env=self._environment,
            start_new_session=True,
        ) as process:
            try:
                process.communicate(f"{safe_text.as_json(event.raw)}\n".encode(), self._timeout)
            except subprocess.TimeoutExpired:
                raise EventFailed(f"The command took more than {self._timeout:g} s.") from None
            finally:
                if process.returncode is None:
                    _kill(process)
        code = process.returncode
        if code in _SHELL_CANNOT_RUN:
            raise OutputBroken(f"The shell cannot find or run the --exec command (exit {code}).")
        if code:
            how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            raise EventFailed(f"The command {how}.")


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End the shell and all that it started."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
