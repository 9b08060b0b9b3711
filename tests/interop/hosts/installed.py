"""The real hosts, installed on first use at the versions in requirements/hosts."""

import platform
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from a2a.server.embedded import programs
from tests.interop.hosts.isolation import run_isolated
from tests.support.programs.sdk_environments import node_modules

_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64", "arm64": "arm64"}


@cache
def claude_program() -> Path:
    """Claude Code's native program, which needs no Node."""
    package = f"claude-code-{sys.platform}-{_PROCESSORS[platform.machine()]}"
    return node_modules("hosts") / "@anthropic-ai" / package / "claude"


@cache
def openclaw_command() -> tuple[Path, Path]:
    """A Node that is new enough for OpenClaw, and OpenClaw's script."""
    node = programs.download("Node.js", "nodejs", ">=24.16,<25", "PATH") / "node"
    modules = node_modules("hosts")
    command = node, modules / "openclaw" / "openclaw.mjs"

    # Its first start does the work of its install script, and must be able to write to the package.
    if (modules / "openclaw" / ".openclaw-lifecycle-pending").exists():
        with TemporaryDirectory() as home:
            done = run_isolated(
                [*command, "--version"], home=home, read=[node.parents[1]], write=[modules]
            )
        assert done.returncode == 0, done.stderr
    return command
