"""Environments for other people's A2A programs, made on first use from the lock files.

Each has its own, because they need different releases of the official `a2a-sdk`, whose import name
is also this project's.
"""

import hashlib
import os
import shutil
import sys
import venv
from pathlib import Path

from tests.support.programs.tools import cached, output_of, path_with

REQUIREMENTS = Path(__file__).parents[3] / "requirements"


def python_with(name):
    """The start of a command that runs Python with requirements/NAME.txt and nothing of ours."""
    lock_file = REQUIREMENTS / f"{name}.txt"

    def install(folder):
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
        output_of(*pip, "install", "--no-deps", "--no-compile", "-r", lock_file)

    folder = cached(_name_for(lock_file, sys.version), install)
    return [str(folder / "bin" / "python"), "-I"]


def node_modules(name):
    """The packages of requirements/NAME/package-lock.json. None of their scripts is run."""
    lock_file = REQUIREMENTS / name / "package-lock.json"

    def install(folder):
        for file in (lock_file, lock_file.with_name("package.json")):
            shutil.copy(file, folder)
        environment = os.environ | {"PATH": path_with("npm")}
        output_of("npm", "ci", "--ignore-scripts", "--no-audit", cwd=folder, env=environment)

    return cached(_name_for(lock_file), install) / "node_modules"


def _name_for(lock_file, interpreter=""):
    digest = hashlib.sha256(interpreter.encode() + lock_file.read_bytes()).hexdigest()
    return f"{lock_file.stem}-{digest[:12]}"
