"""The settings that make Claude Code ask the guard."""

from typing import Any


def for_claude(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": 10}
    return {
        "hooks": {
            "PreToolUse": [{"matcher": "*", "hooks": [hook | {"onFailure": "block"}]}],
            "SessionStart": [{"matcher": "*", "hooks": [hook]}],
            "SubagentStart": [{"matcher": "*", "hooks": [hook]}],
        }
    }
