"""Runs the user's `--exec` command. Nothing of a peer's is ever put into the command itself."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import InvalidInput

Process = subprocess.Popen[bytes]
Stream = IO[bytes] | int | None

WEBHOOK_SECRET_VARIABLE = "A2A_WEBHOOK_SECRET"  # noqa: S105
CHAT_VARIABLES = {"discord": "A2A_DISCORD_URL", "slack": "A2A_SLACK_URL"}
CANNOT_RUN = (126, 127)

_SHELL = "/bin/sh"
_GRACE_SECONDS = 1


def environment(session: Session) -> dict[str, str]:
    """Return an environment without the relay's secrets, in which `a2a` acts as the same agent."""
    hidden = {WEBHOOK_SECRET_VARIABLE, *CHAT_VARIABLES.values()}
    added = {}
    if session.profile is not None:
        hidden |= {"A2A_BASE_URL", "A2A_API_KEY", "A2A_SIGNING_SECRET"}
        added["A2A_PROFILE"] = session.profile
    return {name: value for name, value in os.environ.items() if name not in hidden} | added


def require_runnable(command: str) -> None:
    """Raise `InvalidInput` if the shell cannot parse the command, or find its first program."""
    if not command.strip():
        raise InvalidInput("--exec is empty.")
    if sys.platform == "win32":
        return
    if (parsed := _ask_shell("-n", "-c", command)).returncode:
        raise InvalidInput(f"The shell cannot read the --exec command: {parsed.stderr.strip()}")
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        first, second = next(words, ""), next(words, "")
    except ValueError:  # the shell knows ways to quote that shlex does not
        return
    # A variable, an assignment or a function's definition can be judged only by running it.
    if not re.fullmatch(r"~?[\w./+ -]+", first) or second.startswith("("):
        return
    if "/" in first:
        if not shutil.which(os.path.expanduser(first)):  # noqa: PTH111 (a Path would drop "./")
            raise InvalidInput(f"--exec cannot start {first}: it is missing, or not executable.")
    elif _ask_shell("-c", 'command -v -- "$1"', "sh", first).returncode:
        raise InvalidInput(f"--exec cannot start {first}: there is no such program on the PATH.")


@contextmanager
def running(
    command: str, env: Mapping[str, str], stdin: Stream, stdout: Stream, stderr: Stream = None
) -> Iterator[Process]:
    """Start the command in a process group of its own. If it outlasts the block, it is ended."""
    process = subprocess.Popen(  # noqa: S602 (the user's own command, with nothing put into it)
        command,
        shell=True,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        env=env,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            stop(process)


def stop(process: Process) -> None:
    """End the shell and all that it started, after a moment in which they can tidy up."""
    if sys.platform == "win32":
        process.kill()
    else:
        deadline = time.monotonic() + _GRACE_SECONDS
        # Linux reports an empty group as not found, and macOS one of zombies as forbidden.
        with suppress(ProcessLookupError, PermissionError):
            try:
                os.killpg(process.pid, signal.SIGTERM)
                while time.monotonic() < deadline:
                    process.poll()  # the shell counts as a member of the group until it is reaped
                    os.killpg(process.pid, 0)
                    time.sleep(0.02)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def describe_exit(code: int) -> str:
    if code in CANNOT_RUN:
        return f"The shell cannot find or run the --exec command (exit {code})."
    return (
        f"The command exited with {code}."
        if code > 0
        else f"The command was ended by signal {-code}."
    )


def _ask_shell(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [_SHELL, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )
