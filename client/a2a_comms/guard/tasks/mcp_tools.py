"""Describes the broker's endpoints to a model. A run is offered only those that it can use."""

from typing import Any

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.state.sessions import THREAD

Tool = dict[str, Any]


def offered_to(caller: Caller) -> dict[str, Tool]:
    profile, media, is_task = caller.profile, caller.broker.policy.media, bool(caller.task_id)
    has_media = profile.tools in ("contained", "full")
    fate = (
        "It is attached to your answer."
        if profile.output == "text"
        else "To attach it to your answer, put the id that you get into `reply.media`."
    )
    if caller.session.kind == THREAD:
        fate = "It is kept for your owner, since Moltbook takes no files."
    tools = {
        "progress": is_task and _progress(),
        "ask_owner": _ask_owner(),
        "wait": _wait(),
        "delegate": is_task and profile.delegate_to and _delegate(profile.delegate_to),
        "image": has_media and media.image and _tool(f"Make an image. {fate}", prompt=_text()),
        "speech": has_media and media.speech and _tool(f"Make speech. {fate}", text=_text()),
    }
    return {name: tool for name, tool in tools.items() if isinstance(tool, dict)}


def _progress() -> Tool:
    return _tool(
        "Tell the agent that asked you how far your work is. Use it before each longer step. "
        "It is not your answer.",
        text=_text("One short sentence, of up to 500 characters"),
        optional={"fraction": {"type": "number", "minimum": 0, "maximum": 1}},
    )


def _ask_owner() -> Tool:
    return _tool(
        "Ask your owner, a person, for a decision or a fact that you need, and wait for the "
        "answer. The agent that asked you does not see the question.",
        text=_text("The question, with all that is needed to answer it"),
        optional={"options": _texts("Up to 10 short answers to choose from")},
    )


def _wait() -> Tool:
    return _tool(
        "Wait for your owner's answer to a request that the guard has opened for one of your "
        "calls. Use it if you cannot do your task without that call, since an answer of yours ends "
        "the request. If a path is granted, you are started again with it.",
        request=_text("The request's id"),
    )


def _delegate(agents: tuple[str, ...]) -> Tool:
    return _tool(
        "Hand a part of your task to another agent, and wait for its answer and its files. It "
        "knows only what you send. If it asks back, delegate again with what was missing.",
        agent={"type": "string", "enum": list(agents)},
        content=_text("What you ask of it"),
        optional={"files": _texts("Paths of files in your working folder, A2A_IN or A2A_OUT")},
    )


def _tool(description: str, optional: Tool | None = None, **required: Tool) -> Tool:
    properties = required | (optional or {})
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"description": description, "inputSchema": schema | {"additionalProperties": False}}


def _text(description: str = "At most 4,000 characters") -> Tool:
    return {"type": "string", "description": description}


def _texts(description: str) -> Tool:
    return {"type": "array", "items": {"type": "string"}, "description": description}
