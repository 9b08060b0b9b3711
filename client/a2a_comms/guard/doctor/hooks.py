"""Checks that the owner's hosts ask the guard, and that no project can stop them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a2a_comms.guard.doctor import FAILED, HELD, UNAVAILABLE, Finding
from a2a_comms.guard.hosts import context_parts, installation
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.policy.model import Policy
from a2a_comms.guard.policy.places import Places, drop_in_files, hook_settings_files
from a2a_comms.protocol import decoding


def findings(policy: Policy) -> Iterator[Finding]:
    result, detail = _claude(policy.places)
    if problem := context_parts.persona_problem(system_prompt.persona(policy)):
        has_hooks = result == HELD or any(
            "{hooks}" in word for each in policy.profiles.values() for word in each.command
        )
        if has_hooks:
            yield Finding("persona", FAILED, problem)
    yield Finding("hooks", result, f"Claude Code: {detail}")
    # OpenClaw's file may be JSON5, so it is searched and not parsed.
    text = "".join(map(_text, _files_in(".openclaw", policy.places)))
    lacks = [
        each for each in (installation.PLUGIN_ID, "allowConversationAccess") if each not in text
    ]
    if lacks:
        yield Finding("hooks", UNAVAILABLE, f"OpenClaw: its settings lack {lacks[0]}")
    else:
        yield Finding("hooks", HELD, "OpenClaw: installed.")


def _claude(places: Places) -> tuple[str, str]:
    managed = [_settings(each) for each in (places.managed_file, *drop_in_files(places.drop_ins))]
    hooks = str([each.get("hooks") for each in managed])
    stray = [
        each
        for each in _files_in(".claude", places)
        if "a2a-hook" in str(_at(_settings(each), "hooks"))
    ]
    install = f"Run: {installation.claude_command(places)}"
    if stray and "a2a-hook" in hooks:
        return FAILED, f"each call is judged twice. Remove the guard's hooks from {stray[0]}."
    if stray:
        return FAILED, f"any project can switch off the hooks in {stray[0]}. Remove them. {install}"
    if "a2a-hook" not in hooks:
        return UNAVAILABLE, "not installed. `a2a guard hooks` says how."
    if repr(str(places.file)) not in hooks:
        return UNAVAILABLE, "its managed hooks are for another policy."
    merged = {name: value for each in managed for name, value in each.items()}
    if merged.get("disableAllHooks"):
        return FAILED, "its managed settings set disableAllHooks."
    if missing := next(_missing(installation.managed_settings(places), managed, merged), None):
        return FAILED, f"its managed settings lack {missing}. {install}"
    return HELD, "installed."


def _missing(
    wanted: dict[str, Any], managed: list[dict[str, Any]], merged: dict[str, Any]
) -> Iterator[str]:
    """Name what is wanted and not there. The host joins the lists of all its files."""
    for event, (group,) in wanted["hooks"].items():
        present = [
            _at(hook, "args")
            for each in managed
            for found in _list(each, "hooks", event)
            if _at(found, "matcher") in ("*", "", None)
            for hook in _list(found, "hooks")
        ]
        if any(hook["args"] not in present for hook in group["hooks"]):
            yield f"a hook for {event}"
    if merged.get("disableSkillShellExecution") is not True:
        yield "disableSkillShellExecution"
    denied = [rule for each in managed for rule in _list(each, "permissions", "deny")]
    yield from (f"the rule {rule}" for rule in wanted["permissions"]["deny"] if rule not in denied)


def _files_in(folder: str, places: Places) -> list[Path]:
    return [each for each in hook_settings_files(places) if each.parent.name == folder]


def _text(file: Path) -> str:
    try:
        return decoding.from_utf8(file.read_bytes(), "replace")
    except OSError:
        return ""


def _settings(file: Path) -> dict[str, Any]:
    try:
        settings = json.loads(_text(file))
    except (ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list(value: Any, *keys: str) -> list[Any]:
    found = _at(value, *keys)
    return found if isinstance(found, list) else []
