"""The shell in which a newcomer follows the manual."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def newcomers_environment(instance, folder):
    """Returns the variables of a shell that has activated `.venv` and has no profile yet."""
    return instance.environment | {
        "A2A_CONFIG_DIR": str(folder / "config"),
        "A2A_BASE_URL": instance.url,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


def on_a_terminal(command, environment, folder):
    """Runs a shell command, and returns its exit code and what a person would read."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = environment | {"TERM": "xterm", "COLUMNS": "120"}
    screen = b""
    with subprocess.Popen(["sh", "-c", command], env=environment, cwd=folder, **streams) as process:
        os.close(theirs)
        with suppress(OSError):  # This is how Linux reports that the other end has closed.
            while chunk := os.read(ours, 65536):
                screen += chunk
        os.close(ours)
    return process.returncode, re.sub(r"\x1b\[[\d;]*m", "", screen.decode())
