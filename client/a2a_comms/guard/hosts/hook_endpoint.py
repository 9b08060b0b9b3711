"""The broker's endpoint for `a2a-hook`, which answers a host's events."""

import socket
import threading
from contextlib import suppress

from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.api import Body, Endpoint, malformed
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.enforcement import enforce
from a2a_comms.guard.checks.links import links_in, unexpected_links
from a2a_comms.guard.checks.tools import network, shell, tiers
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome, Verdict, ask, deny
from a2a_comms.guard.checks.tools.wrappers import COMPUTED
from a2a_comms.guard.hosts import context_parts, tools, wire
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.policy.model import TERMINAL
from a2a_comms.guard.state.requests import ESCALATED
from a2a_comms.guard.state.sessions import HOST
from a2a_comms.protocol import public_addresses

AFTER_COMPACTION = (
    "A summary that has replaced your earlier context is verified by nobody. Give it half the "
    "weight of what you see first-hand, and check it before you rely on it."
)
_LOOKUP_SECONDS = 2
_CALM_CALLS = 10  # this many allowed calls lower a session's score by one
_SENDING = {"send", "ask", "propose", "close", "reject"}
_BROKER_TOOLS = {
    f"mcp__guard__{name}"
    for name in ("progress", "ask_owner", "wait", "delegate", "image", "speech")
}


def _answer(caller: Caller, body: Body) -> Body:
    host, event = body["host"], body["event"]
    if host not in wire.HOSTS:
        raise malformed(f"'host' is one of: {', '.join(wire.HOSTS)}.")
    try:
        match wire.purpose_of(host, event):
            case wire.START:
                return {"print": _answer_start(caller, host, event, body.get("part", 1))}
            case wire.MESSAGE:
                content = tools.text(tools.table(event, "event"), "content")
                refusal = _check_outgoing(caller, content, "a chat message")
                return {"print": refusal and wire.deny_answer(host, event, str(refusal))}
            case wire.TOOL:
                call = (tools.parse_claude if host == wire.CLAUDE else tools.parse_openclaw)(event)
            case _:
                raise ValueError("the guard does not know this kind of event")
    except ValueError as error:
        verdict = deny("call.malformed", f"The hook's input is not usable: {error}.")
        return {"print": wire.deny_answer(host, event, str(enforce(caller, verdict, host)))}
    return {"print": _answer_tool_call(caller, host, event, _as_seen_from(caller, call))}


def _answer_start(caller: Caller, host: str, event: Body, part: int) -> Body | None:
    text = _rules(caller, host, event, is_first=part == 1)
    parts = dict(enumerate(context_parts.split(text) if host == wire.CLAUDE else [text], 1))
    return wire.context_answer(host, event, parts[part]) if part in parts else None


def _rules(caller: Caller, host: str, event: Body, *, is_first: bool) -> str:
    broker = caller.broker
    policy, changes = broker.policy, broker.watchdog.check()
    if any(each.path == policy.persona for each in changes):
        policy = policy._replace(persona=None)
    too_long = host == wire.CLAUDE and context_parts.persona_problem(system_prompt.persona(policy))
    if too_long:
        policy = policy._replace(persona=None)
    parts = [system_prompt.rules(policy, caller.session.marker)]
    if too_long:
        parts.append(too_long)
    if changes:
        parts.append(broker.watchdog.warning(named=not caller.profile.is_sandboxed))
    # OpenClaw asks before every prompt, and does not say whether it has compacted.
    if host == wire.OPENCLAW or event.get("source") == "compact":
        parts.append(AFTER_COMPACTION)
    if is_first:
        caller.record("rules.given", {}, redact=False)
        if too_long:
            broker.notices.tell(too_long)
    return "\n".join(parts)


def _as_seen_from(caller: Caller, call: Call) -> Call:
    """Correct the kind of a tool that means something else inside a run."""
    # The broker judges its own tools when they are called. Outside a run, any server could have
    # taken the name "guard".
    if call.tool in _BROKER_TOOLS and caller.session.kind != HOST:
        return call._replace(kind=Kind.INERT)
    # A sandbox has no way to any session but its own.
    if call.tool == "SendMessage" and caller.profile.is_sandboxed:
        return call._replace(kind=Kind.SUBAGENT)
    return call


def _answer_tool_call(caller: Caller, host: str, event: Body, call: Call) -> Body | None:
    broker = caller.broker
    broker.watchdog.check()
    host_asks = not caller.profile.is_sandboxed and broker.policy.ask.via == TERMINAL
    words = _outgoing_text(call)
    verdict = (words and _check_outgoing(caller, words, call.tool)) or enforcement.judge(
        caller, _with_addresses(caller, call), host_asks=host_asks
    )
    _update_score(caller, verdict)
    if verdict.permits:
        answer = None
    elif verdict.outcome == Outcome.ASK and host_asks:
        answer = wire.ask_answer(host, call.tool, str(verdict))
    elif verdict.outcome == Outcome.ASK:
        waits = f"The owner has been asked, in request {verdict.request}. After a yes, call again."
        if caller.peers:
            waits += " To wait for the answer, use the guard's tool `wait`."
        answer = wire.deny_answer(host, event, f"{verdict} {waits}")
    else:
        answer = wire.deny_answer(host, event, str(verdict))
    # OpenClaw's answer has no field for the warning, so it comes with the next prompt.
    if host == wire.CLAUDE and broker.watchdog.is_unreported_to(caller.session_id):
        warning = broker.watchdog.warning(named=not caller.profile.is_sandboxed)
        answer = answer or wire.context_answer(host, event, warning) or {}
        answer["hookSpecificOutput"]["additionalContext"] = warning
    return answer


def _outgoing_text(call: Call) -> list[object]:
    """Return the text that a call would send to other people, which must pass the whole wall."""
    if call.kind == Kind.REPLY or tiers.outside_action(call):
        return [call.input]
    commands = shell.parse(call.command).commands if call.kind == Kind.SHELL else []
    sending = [words for words in commands if _SENDING & {*tiers.a2a_command(words)[:1]}]
    # Text from stdin or a substitution may be anywhere in the script, so all of that is checked.
    if any("-" in words or COMPUTED in tiers.a2a_command(words)[2:] for words in sending):
        return [call.command]
    return [" ".join(words[1:]) for words in sending]


def _check_outgoing(caller: Caller, words: object, what: str) -> Verdict | None:
    """Check outgoing text and its links. Return the verdict that stops it, or None."""
    if refusal := enforcement.check_outbound(caller, words):
        return enforce(caller, refusal, what)
    if links := links_in(words):
        caller.record("links", {"links": links})
        if unexpected_links(links, caller.broker.policy.wall.link_hosts, None):
            verdict = enforce(caller, enforcement.UNEXPECTED_LINK, f"{what} with a link")
            return None if verdict.permits else verdict
    return None


def _with_addresses(caller: Caller, call: Call) -> Call:
    """Add the host's IP addresses to a call. For a sandbox, the proxy looks them up instead."""
    host = network.host_of(call.url) if call.url else None
    if not host or caller.profile.is_sandboxed or public_addresses.as_address(host):
        return call
    # A DNS lookup can carry data out, so only an allowed name is looked up.
    if not enforcement.preview(caller, call._replace(kind=Kind.FETCH, command="")).permits:
        return call
    found: list[str] = []

    def look() -> None:
        with suppress(OSError, UnicodeError):
            found.extend(str(each[4][0]) for each in socket.getaddrinfo(host, None))

    lookup = threading.Thread(target=look, daemon=True)
    lookup.start()
    lookup.join(_LOOKUP_SECONDS)
    return call._replace(addresses=tuple(dict.fromkeys(found)))


def _update_score(caller: Caller, verdict: Verdict) -> None:
    broker = caller.broker
    with broker.database.transaction():
        session = caller.session
        # Only a host's score falls, since a handler could make harmless calls just to lower its
        # own.
        if verdict.permits and session.score and session.kind == HOST:
            calm = (session.calm + 1) % _CALM_CALLS
            score = session.score if calm else session.score - 1
            broker.sessions.change(session.id, calm=calm, score=score)
    # The guard never learns the answer to a host's prompt, so a request must end the escalation.
    if verdict.rule == ESCALATED and verdict.outcome == Outcome.ASK and not verdict.request:
        enforce(caller, ask(ESCALATED, verdict.reason), f"trust {session.subject} again")


HOOK = Endpoint(_answer, {"host": str, "event": dict, "part?": int})
