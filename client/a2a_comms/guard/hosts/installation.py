"""Builds the settings that make a host ask the guard."""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from a2a_comms.guard.hosts import context_parts
from a2a_comms.guard.policy import loading
from a2a_comms.guard.policy.places import Places

PLUGIN = Path(__file__).with_name("openclaw-plugin")
PLUGIN_ID = "a2a-guard"
# Either of these makes Claude Code skip every hook that is not in its managed settings.
_WITHOUT_HOOKS = ("CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE")


def hook_program() -> str:
    """Return the full path of `a2a-hook`, since a host seldom has it on its PATH."""
    return str(Path(sys.executable).with_name("a2a-hook"))


def claude_hooks(broker_url: str | None) -> dict[str, Any]:
    """Return a run's settings for `claude --settings`, which outrank a project's and a user's.

    These hooks get the `env` of all settings, so this sets what could stop or redirect them, and
    has Python ignore its own variables.
    """
    variables = dict.fromkeys(_WITHOUT_HOOKS, "")
    variables |= {"A2A_GUARD_URL": broker_url} if broker_url else {}
    settings = _claude_settings([sys.executable, "-E", hook_program(), "claude"])
    return settings | {"disableAllHooks": False, "env": variables}


def for_claude(policy_file: Path) -> dict[str, Any]:
    """Return the managed settings for the owner's Claude Code."""
    return managed_settings(loading.load(policy_file).places)


def managed_settings(places: Places) -> dict[str, Any]:
    settings = _claude_settings([hook_program(), "claude", "--policy", str(places.file)])
    # No hook sees a file that a skill includes with `@`, but the host applies these rules to it.
    literal = (re.sub(r"[*?\[\]\\]", r"\\\g<0>", each.as_posix()) for each in places.secret)
    return settings | {"permissions": {"deny": [f"Read(/{each})" for each in literal]}}


def _claude_settings(words: list[str]) -> dict[str, Any]:
    def hook(*more: str) -> dict[str, Any]:
        # With `args` no shell runs, so CLAUDE_CODE_SHELL_PREFIX cannot replace the command.
        return {"type": "command", "command": words[0], "args": [*words[1:], *more], "timeout": 10}

    starting = [hook("--part", str(number + 1)) for number in range(context_parts.COUNT)]
    return {
        "hooks": {
            "PreToolUse": [{"matcher": "*", "hooks": [hook() | {"onFailure": "block"}]}],
            "SessionStart": [{"matcher": "*", "hooks": starting}],
            "SubagentStart": [{"matcher": "*", "hooks": starting}],
        },
        # No hook sees a command that a skill runs as it loads.
        "disableSkillShellExecution": True,
    }


def for_openclaw(policy_file: Path) -> dict[str, Any]:
    entry = {
        "enabled": True,
        "hooks": {"allowConversationAccess": True},
        "config": {"command": hook_program(), "policy": str(policy_file)},
    }
    return {"plugins": {"load": {"paths": [str(PLUGIN)]}, "entries": {PLUGIN_ID: entry}}}


def claude_command(places: Places) -> str:
    """Return the shell command that installs the managed settings."""
    policy, folder, file = (
        shlex.quote(str(each))
        for each in (places.file, places.drop_ins, places.drop_ins / f"{PLUGIN_ID}.json")
    )
    return f"sudo mkdir -p {folder} && a2a guard hooks claude --policy {policy} | sudo tee {file}"


def instructions(policy_file: Path) -> list[str]:
    return [
        "To guard your own Claude Code, put the hooks where no project can switch them off:",
        f"  {claude_command(loading.load(policy_file).places)}",
        "To guard your own OpenClaw, merge this into ~/.openclaw/openclaw.json:",
        f"  {json.dumps(for_openclaw(policy_file))}",
        "Then run `a2a guard accept`. While `a2a guard serve` is down, every tool call is refused.",
    ]
