"""Environments for the official `a2a-sdk`, whose import name is also this project's."""

import fcntl
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

from platformdirs import user_cache_path

REQUIREMENTS = Path(__file__).parents[3] / "requirements"


def python_with(name):
    """The start of a command that runs Python with requirements/NAME.txt and nothing of ours."""
    lock_file = REQUIREMENTS / f"{name}.txt"
    digest = hashlib.sha256(sys.version.encode() + lock_file.read_bytes()).hexdigest()[:12]
    folder = user_cache_path("a2a-comms", ensure_exists=True) / f"{name}-{digest}"
    python = folder / "bin" / "python"
    with folder.with_name(f"{name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            venv.create(folder, clear=True, symlinks=True)
            pip = [sys.executable, "-m", "pip", "--python", python, "--quiet"]
            subprocess.run(
                [*pip, "install", "--no-deps", "--no-compile", "-r", lock_file], check=True
            )
            (folder / "complete").touch()
    return [str(python), "-I"]
