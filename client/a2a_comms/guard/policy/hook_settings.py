"""The settings that make Claude Code ask the guard."""

import sys
from pathlib import Path
from typing import Any


def program() -> str:
    """Return the full path of `a2a-hook`, since a host seldom has it on its PATH."""
    return str(Path(sys.executable).with_name("a2a-hook"))


def for_claude(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": 10}
    return {
        "hooks": {
            "PreToolUse": [{"matcher": "*", "hooks": [hook | {"onFailure": "block"}]}],
            "SessionStart": [{"matcher": "*", "hooks": [hook]}],
            "SubagentStart": [{"matcher": "*", "hooks": [hook]}],
        }
    }
