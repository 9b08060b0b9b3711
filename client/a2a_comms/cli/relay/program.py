"""Hands an event to the user's command. A peer's text goes to its stdin and nowhere else."""

import subprocess
from collections.abc import Mapping

from a2a_comms import safe_text
from a2a_comms.cli import shell
from a2a_comms.cli.relay.errors import EventFailed, OutputBroken
from a2a_comms.sdk.models import Event

_STDERR = 2


class Program:
    def __init__(self, command: str, timeout: float, environment: Mapping[str, str]) -> None:
        self._command, self._timeout, self._environment = command, timeout, environment

    def __call__(self, event: Event) -> None:
        # What the command prints goes to stderr, since our own stdout holds only events.
        with shell.running(self._command, self._environment, subprocess.PIPE, _STDERR) as process:
            try:
                process.communicate(f"{safe_text.as_json(event.raw)}\n".encode(), self._timeout)
            except subprocess.TimeoutExpired:
                raise EventFailed(f"The command took more than {self._timeout:g} s.") from None
        if code := process.returncode:
            kind = OutputBroken if code in shell.CANNOT_RUN else EventFailed
            raise kind(shell.describe_exit(code))
