"""Builds the settings that make a host ask the guard, and checks that they are installed."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a2a_comms.guard.policy.places import Places, hook_settings_files
from a2a_comms.protocol import decoding

PLUGIN = Path(__file__).with_name("openclaw-plugin")
PLUGIN_ID = "a2a-guard"


def hook_program() -> str:
    """Return the full path of `a2a-hook`, since a host seldom has it on its PATH."""
    return str(Path(sys.executable).with_name("a2a-hook"))


def claude_hooks(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": 10}
    return {
        "hooks": {
            "PreToolUse": [{"matcher": "*", "hooks": [hook | {"onFailure": "block"}]}],
            "SessionStart": [{"matcher": "*", "hooks": [hook]}],
            "SubagentStart": [{"matcher": "*", "hooks": [hook]}],
        }
    }


def for_claude(policy_file: Path) -> dict[str, Any]:
    return claude_hooks(shlex.join([hook_program(), "claude", "--policy", str(policy_file)]))


def for_openclaw(policy_file: Path) -> dict[str, Any]:
    entry = {
        "enabled": True,
        "hooks": {"allowConversationAccess": True},
        "config": {"command": hook_program(), "policy": str(policy_file)},
    }
    return {"plugins": {"load": {"paths": [str(PLUGIN)]}, "entries": {PLUGIN_ID: entry}}}


def instructions(policy_file: Path) -> list[str]:
    return [
        "To guard your own Claude Code, merge this into ~/.claude/settings.json:",
        f"  {json.dumps(for_claude(policy_file))}",
        "To guard your own OpenClaw, merge this into ~/.openclaw/openclaw.json:",
        f"  {json.dumps(for_openclaw(policy_file))}",
        "Then run `a2a guard accept`. While `a2a guard serve` is down, every tool call is refused.",
    ]


def missing_hooks(places: Places) -> Iterator[tuple[str, str | None]]:
    """Yield each host with what keeps it from asking the guard, or with None if nothing does."""
    files = hook_settings_files(places)
    claude = [_settings(file) for file in files if file.parent.name == ".claude"]
    missing = [
        name
        for name in for_claude(places.file)["hooks"]
        if not any("a2a-hook" in str(_at(each, "hooks", name)) for each in claude)
    ]
    if any(_at(each, "disableAllHooks") for each in claude):
        yield "Claude Code", "disableAllHooks is set"
    else:
        yield "Claude Code", f"no hook for {', '.join(missing)}" if missing else None
    # OpenClaw's file may be JSON5, so it is searched and not parsed.
    openclaw = "".join(_text(file) for file in files if file.parent.name == ".openclaw")
    lacks = [word for word in (PLUGIN_ID, "allowConversationAccess") if word not in openclaw]
    yield "OpenClaw", f"its settings lack {lacks[0]}" if lacks else None


def _text(file: Path) -> str:
    try:
        return decoding.from_utf8(file.read_bytes(), "replace")
    except OSError:
        return ""


def _settings(file: Path) -> Any:
    try:
        return json.loads(_text(file))
    except (ValueError, RecursionError):
        return None


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
