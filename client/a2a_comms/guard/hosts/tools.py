"""Turns a host's tool call into a `Call`, or raises `ValueError` if it is malformed."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from a2a_comms.guard.checks.tools.calls import Call, Kind

# These tools are judged by their name, unless their arguments say more. The owner is asked about
# an unknown tool.
_CLAUDE = {
    Kind.WEB_SEARCH: "WebSearch",
    Kind.SUBAGENT: "Agent Task",
    Kind.SKILL: "Skill",
    Kind.CODE: "PowerShell Workflow",
    Kind.CONFIGURE: """Config CronCreate CronDelete OfferChromeSetup RemoteTrigger ScheduleWakeup
        propose_skills""",
    Kind.REPLY: "PushNotification",
    Kind.POST: "Artifact Projects SendMessage",
    Kind.CONTROL: "ReadMcpResourceDirTool ReadMcpResourceTool",
    Kind.INERT: """AskUserQuestion BashOutput CronList DeferredToolPlaceholder EnterPlanMode
        ExitPlanMode ExitWorktree KillShell ListAgents ListMcpResourcesTool ProposeGoal
        ReadNotifications RefreshMcpTools ReportFindings ShowOnboardingRolePicker StructuredOutput
        TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch
        WaitForMcpServers""",
}
_OPENCLAW = {
    Kind.WEB_SEARCH: "web_search x_search",
    Kind.SUBAGENT: "sessions_send sessions_spawn subagents",
    Kind.CODE: "code_execution process tool_search_code",
    Kind.CONFIGURE: """automations cron gateway intent openclaw plugins secrets sessions
        skill_workshop""",
    Kind.MEDIA: "image_generate music_generate talk_voice tts video_generate",
    Kind.POST: "conversations_send conversations_turn file_write message portal",
    Kind.CONTROL: """browser canvas computer dir_fetch dir_list file_fetch mobile_ui node_inference
        nodes terminal transcripts""",
    # The host puts the call inside a `tool_call` before the guard too, under that tool's own name.
    Kind.INERT: """agents_list agents_wait ask_user conversations_list create_goal dashboard
        dismiss_task get_goal heartbeat_respond memory_get memory_search progress_card screen
        session_status sessions_history sessions_list sessions_search sessions_yield suggest_task
        theme tool_call tool_describe tool_search update_goal update_plan wait""",
}
_CLAUDE_FILES = {
    "Read": (Kind.READ, "file_path"),
    "NotebookRead": (Kind.READ, "notebook_path"),
    "Write": (Kind.WRITE, "file_path"),
    "Edit": (Kind.WRITE, "file_path"),
    "MultiEdit": (Kind.WRITE, "file_path"),
    "NotebookEdit": (Kind.WRITE, "notebook_path"),
}
# The arguments in which a tool names files on this machine that it reads.
_ATTACHED = {
    "Artifact": "file_path file_paths",
    "Projects": "local_path",
    "Workflow": "scriptPath",
    "message": "attachments filePath fileUrl image media mediaUrl mediaUrls path",
    "image_generate": "image images",
    "image": "image images",
    "view_image": "path paths",
    "pdf": "pdf pdfs",
}
_PROCESS_WITHOUT_INPUT = ("list", "poll", "log", "kill", "clear", "remove")
_SUBAGENT_ID = re.compile(r"a[0-9a-f]{16}")
_OWN_TOOL = re.compile(r"(?i)(?:mcp__)?a2a__(\w+)")
_OWN_READING = {
    "find_agents",
    "inbox",
    "read_contract",
    "read_text",
    "save_files",
    "wait_for_answer",
}
_URL = re.compile(r"(?i)[a-z][a-z0-9+.-]+:")
_PATCHED = re.compile(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$")


def parse_claude(event: dict[str, Any]) -> Call:
    tool, given = text(event, "tool_name"), table(event, "tool_input")
    call = _by_name(_CLAUDE, tool, given, text(event, "cwd", ""))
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
        case "SendMessage":
            to = text(given, "to", "")
            # The host asks a second time once it has found the recipient, and then names its kind.
            is_subagent = (
                _SUBAGENT_ID.fullmatch(to) and given.get("recipient_kind", "agent") == "agent"
            )
            # Any other name may be that of a session on another machine or in the cloud.
            if is_subagent or (to == "main" and event.get("agent_id")):
                return call._replace(kind=Kind.SUBAGENT)
        case "Agent" if given.get("isolation") == "remote":
            return call._replace(kind=Kind.POST)
        case "EnterWorktree":
            folder = text(given, "path", "") or ".claude/worktrees"
            return call._replace(kind=Kind.WRITE, paths=(folder,))
        case "ExitWorktree" if given.get("action") != "keep":
            return call._replace(kind=Kind.WRITE, paths=(".",))
        case _ if tool in _CLAUDE_FILES:
            kind, field = _CLAUDE_FILES[tool]
            return call._replace(kind=kind, paths=(text(given, field),))
    return call


def parse_openclaw(event: dict[str, Any]) -> Call:
    inner = table(event, "event")
    tool, given = text(inner, "toolName"), table(inner, "params")
    call = _by_name(_OPENCLAW, tool, given, text(event, "cwd", ""))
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
        case "ls":
            folder = text(given, "path", "").removeprefix("@") or "."
            return call._replace(kind=Kind.READ, paths=(folder,))
        case "view_image" | "image" | "pdf":
            match [each for each in _sources(tool, given) if _URL.match(each)]:
                case []:
                    return call._replace(kind=Kind.READ)
                case [url] if url.lower().startswith("http"):
                    return call._replace(kind=Kind.FETCH, url=url)
            return call._replace(kind=Kind.CONTROL)  # a call is judged with one address at most
        case "process" if given.get("action") in _PROCESS_WITHOUT_INPUT:
            return call._replace(kind=Kind.INERT)
        case "sessions_spawn" if given.get("runtime") == "acp":  # another host, without these hooks
            return call._replace(kind=Kind.CODE)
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


def _by_name(known: dict[Kind, str], tool: str, given: dict[str, Any], cwd: str) -> Call:
    paths = tuple(each for each in _sources(tool, given) if not _URL.match(each))
    return Call(_kind(known, tool), tool, paths, input=given, cwd=cwd)


def _sources(tool: str, given: dict[str, Any]) -> Iterator[str]:
    """Yield the paths and URLs of what a tool attaches or looks at."""
    waiting = [given.get(name) for name in _ATTACHED.get(tool, "").split()]
    while waiting:
        match value := waiting.pop():
            case list():
                waiting += value
            case dict():
                waiting += [value.get(name) for name in (*_ATTACHED[tool].split(), "url")]
            case str() if source := value.strip().removeprefix("@"):
                is_file = source.lower().startswith("file:")
                yield unquote(urlsplit(source).path) if is_file else source


def _kind(known: dict[Kind, str], tool: str) -> Kind:
    if own := _OWN_TOOL.fullmatch(tool):
        return Kind.INERT if own[1] in _OWN_READING else Kind.REPLY
    return next((kind for kind, names in known.items() if tool in names.split()), Kind.UNKNOWN)
