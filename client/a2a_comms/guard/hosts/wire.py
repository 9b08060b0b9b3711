"""The formats of each host's events and answers. `a2a-hook` imports this, so it must stay light."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Event = dict[str, Any]
    Answer = dict[str, Any] | None

CLAUDE, OPENCLAW = HOSTS = ("claude", "openclaw")
TOOL, START, MESSAGE = "tool", "start", "message"

_PURPOSES = {
    CLAUDE: {"PreToolUse": TOOL, "SessionStart": START, "SubagentStart": START},
    OPENCLAW: {"before_tool_call": TOOL, "before_prompt_build": START, "message_sending": MESSAGE},
}
_APPROVAL_MS = 120_000


def name_of(host: str, event: Event | None) -> str:
    name = (event or {}).get("hook_event_name" if host == CLAUDE else "hook")
    return name if isinstance(name, str) else ""


def purpose_of(host: str, event: Event | None) -> str | None:
    return _PURPOSES[host].get(name_of(host, event))


def session_of(host: str, event: Event) -> str:
    """Return the session's name. A Claude Code sub-agent shares its parent's legs and score."""
    if host == CLAUDE:
        return f"{host}:{event.get('session_id', '')}"
    context = event["ctx"] if isinstance(event.get("ctx"), dict) else {}
    return f"{host}:{context.get('sessionId') or context.get('sessionKey') or ''}"


def context_answer(host: str, event: Event | None, text: str) -> Answer:
    """Return an answer that gives the model some text and makes no decision."""
    if host == OPENCLAW:
        return {"prependSystemContext": text}
    output = {"hookEventName": name_of(host, event), "additionalContext": text}
    return {"hookSpecificOutput": output}


def deny_answer(host: str, event: Event | None, reason: str) -> Answer:
    if host == CLAUDE:
        return _claude_decision("deny", reason)
    if purpose_of(host, event) == MESSAGE:
        return {"cancel": True, "cancelReason": reason}
    return {"block": True, "blockReason": reason}


def ask_answer(host: str, tool: str, reason: str) -> Answer:
    if host == CLAUDE:
        return _claude_decision("ask", reason)
    return {
        "requireApproval": {
            "title": f"Allow {tool[:60]}?",
            "description": reason[:256],
            "severity": "warning",
            "timeoutMs": _APPROVAL_MS,
            "allowedDecisions": ["allow-once", "deny"],
        }
    }


def fallback_answer(host: str, event: Event | None, reason: str, part: int) -> Answer:
    """Return the answer for when the broker is absent: refuse calls, but still give the rules."""
    if purpose_of(host, event) != START:
        return deny_answer(host, event, reason)
    if part > 1:
        return None
    from a2a_comms.guard.policy.system_prompt import RULES

    text = f"{RULES}\nEvery tool call will be refused for now. {reason}"
    return context_answer(host, event, text)


def _claude_decision(decision: str, reason: str) -> Answer:
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }
    }
