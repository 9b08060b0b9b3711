#!/usr/bin/env python3
"""Django's commands, against the stores that `a2a-server up` uses."""

import os
import sys
from pathlib import Path


def main() -> None:
    try:
        from django.core.management import execute_from_command_line

        from a2a.server.errors import one_line_errors
    except ImportError:
        if os.environ.get("A2A_RELAUNCHED"):
            raise
        # Started with a Python that lacks our packages: let ./run provide them.
        run = str(Path(__file__).resolve().with_name("run"))
        command = [sys.executable, run, "manage", *sys.argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "A2A_RELAUNCHED": "1"})  # noqa: S606
    os.environ["DJANGO_SETTINGS_MODULE"] = "a2a.settings"
    with one_line_errors():
        execute_from_command_line(sys.argv)


if __name__ == "__main__":
    main()
