"""Turns a host's tool call into a `Call`, or raises `ValueError` if it is malformed."""

import re
from typing import Any

from a2a_comms.guard.checks.text import strings
from a2a_comms.guard.checks.tools.calls import Call, Kind

# These tools are judged by their name alone. The owner is asked about an unknown tool.
_CLAUDE = {
    Kind.WEB_SEARCH: "WebSearch",
    Kind.SUBAGENT: "Agent Task",
    Kind.CODE: "PowerShell",
    Kind.CONFIGURE: "CronCreate CronDelete RemoteTrigger ScheduleWakeup Config",
    Kind.INERT: """AskUserQuestion BashOutput CronList EnterPlanMode ExitPlanMode KillShell Skill
        TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch""",
}
_OPENCLAW = {
    Kind.WEB_SEARCH: "web_search x_search",
    Kind.SUBAGENT: "sessions_spawn",
    Kind.CONFIGURE: "cron gateway plugins",
    Kind.MEDIA: "image_generate tts",
    Kind.INERT: "agents_list memory_get memory_search session_status sessions_list update_plan",
}
_CLAUDE_FILES = {
    "Read": (Kind.READ, "file_path"),
    "NotebookRead": (Kind.READ, "notebook_path"),
    "Write": (Kind.WRITE, "file_path"),
    "Edit": (Kind.WRITE, "file_path"),
    "MultiEdit": (Kind.WRITE, "file_path"),
    "NotebookEdit": (Kind.WRITE, "notebook_path"),
}
_OWN_TOOL = re.compile(r"(?i)(?:mcp__)?a2a__(\w+)")
_OWN_READING = {
    "find_agents",
    "inbox",
    "read_contract",
    "read_text",
    "save_files",
    "wait_for_answer",
}
_PATCHED = re.compile(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$")


def parse_claude(event: dict[str, Any]) -> Call:
    tool, given = text(event, "tool_name"), table(event, "tool_input")
    call = Call(_kind(_CLAUDE, tool), tool, input=given, cwd=text(event, "cwd", ""))
    match tool:
        case "Bash":
            return call._replace(kind=Kind.SHELL, command=text(given, "command"))
        case "Monitor":
            url = text(table(given, "ws"), "url") if given.get("ws") else ""
            command = text(given, "command", "")
            return call._replace(
                kind=Kind.SHELL if command else Kind.FETCH, command=command, url=url
            )
        case "WebFetch":
            return call._replace(kind=Kind.FETCH, url=text(given, "url"))
        case "Glob" | "Grep" | "LS":
            # Grep's own pattern is matched against the files' text, and names no path.
            globs = [text(given, "pattern")] if tool == "Glob" else text(given, "glob", "").split()
            folder = text(given, "path", "") or "."
            return call._replace(kind=Kind.SEARCH, paths=(folder,), patterns=tuple(globs))
        case _ if tool in _CLAUDE_FILES:
            kind, field = _CLAUDE_FILES[tool]
            return call._replace(kind=kind, paths=(text(given, field),))
    return call


def parse_openclaw(event: dict[str, Any]) -> Call:
    inner = table(event, "event")
    tool, given = text(inner, "toolName"), table(inner, "params")
    call = Call(_kind(_OPENCLAW, tool), tool, input=given, cwd=text(event, "cwd", ""))
    match tool:
        case "exec" if inner.get("toolKind") == "code_mode_exec":
            return call._replace(kind=Kind.CODE)
        case "exec":
            folder = text(given, "workdir", "")
            cwd = f"{call.cwd}/{folder}" if call.cwd and folder[:1] not in "/~" else folder
            return call._replace(
                kind=Kind.SHELL, command=text(given, "command"), cwd=cwd or call.cwd
            )
        case "web_fetch":
            return call._replace(kind=Kind.FETCH, url=text(given, "url"))
        case "read" | "write" | "edit":
            named = [text(given, name) for name in ("path", "file_path") if name in given]
            # OpenClaw drops the @ of a mention from a path.
            paths = tuple(each.removeprefix("@") for each in named)
            return call._replace(kind=Kind.READ if tool == "read" else Kind.WRITE, paths=paths)
        case "image" | "pdf":
            shown = strings.values_and_keys([given.get(tool), given.get(f"{tool}s")])[0].decode()
            if shown and ":" not in shown:  # with a URL among them, the tool stays unknown
                paths = tuple(each.strip().removeprefix("@") for each in shown.split("\n"))
                return call._replace(kind=Kind.READ, paths=paths)
        case "apply_patch":
            found = _PATCHED.findall(text(given, "input"))
            paths = tuple(each.strip().removeprefix("@") for each in found)
            return call._replace(kind=Kind.WRITE, paths=paths)
    return call


def text(holder: dict[str, Any], name: str, default: str | None = None) -> str:
    value = default if holder.get(name) is None else holder[name]
    if not isinstance(value, str):
        raise ValueError(f"'{name}' must be text")
    return value


def table(holder: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(value := holder.get(name), dict):
        raise ValueError(f"'{name}' must be an object")
    return value


def _kind(known: dict[Kind, str], tool: str) -> Kind:
    if own := _OWN_TOOL.fullmatch(tool):
        return Kind.INERT if own[1] in _OWN_READING else Kind.REPLY
    return next((kind for kind, names in known.items() if tool in names.split()), Kind.UNKNOWN)
