"""Plays a host: gives events to `a2a-hook`, in this process."""

import io
import json
import sys
from contextlib import redirect_stdout
from unittest.mock import patch

from a2a_comms.guard import hook

OPERATOR = """
[profiles.operator]
sandbox = "off"
tools = "full"
write = ["~/work"]
memory = "private"
"""


def printed(host, event, *options):
    """The hook's answer, or None if it prints nothing."""
    data = event if isinstance(event, bytes) else json.dumps(event).encode()
    with (
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))),
        redirect_stdout(io.StringIO()) as out,
    ):
        assert hook.main([host, *options]) == 0
    return json.loads(out.getvalue()) if out.getvalue() else None


def tool_event(tool, session="one", cwd="/", **arguments):
    return {
        "session_id": session,
        "transcript_path": "/nowhere.jsonl",
        "cwd": str(cwd),
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": arguments,
        "tool_use_id": "toolu_1",
    }


def decision_in(answer):
    """Such as "deny wall.secret"; None if the call goes ahead."""
    if answer is None:
        return None
    output = answer["hookSpecificOutput"]
    assert output["hookEventName"] == "PreToolUse"
    return f"{output['permissionDecision']} {output['permissionDecisionReason'].partition(':')[0]}"


def claude(tool, **arguments):
    return decision_in(printed("claude", tool_event(tool, **arguments)))


def bash(command, **more):
    return claude("Bash", command=command, **more)


def context(name="SessionStart", **fields):
    event = {"session_id": "one", "cwd": "/", "hook_event_name": name, **fields}
    output = printed("claude", event)["hookSpecificOutput"]
    assert output.keys() == {"hookEventName", "additionalContext"}
    assert output["hookEventName"] == name
    return output["additionalContext"]
