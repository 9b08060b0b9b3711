"""The Rule of Two: untrusted input (A), sensitive data (B) and sending (C) need supervision."""

from collections.abc import Iterator
from pathlib import Path

from a2a_comms.guard.checks.tools import network, paths, shell, tiers
from a2a_comms.guard.checks.tools.calls import Call, Kind, SessionState, Verdict, ask
from a2a_comms.guard.checks.tools.wrappers import COMPUTED, Words
from a2a_comms.guard.policy.model import Policy, Profile
from a2a_comms.guard.policy.places import inside, inside_any_case, overlap

_FETCHERS = {"curl", "wget", "http", "https", "lynx", "w3m"}
_HOSTS_MEMORY = {"memory_get", "memory_search", "sessions_history", "sessions_search"}
_SEARCHERS = {"grep", "rg", "find", "tar", "zip", "cp", "rsync"}
_SHOW_PEERS_TEXT = {"ask", "contract", "contracts", "inbox", "listen", "message", "messages"}
_SHOW_PEERS_TEXT |= {"download", "pending", "receive", "tasks", "transcript"}


def legs_gained(call: Call, policy: Policy, profile: Profile) -> str:
    """Return the legs that a call adds. A sandbox gets its legs from its profile and grants."""
    if profile.is_sandboxed:
        return ""
    commands = _commands(call)
    untrusted = (
        call.kind in (Kind.FETCH, Kind.WEB_SEARCH, Kind.CONTROL)
        or call.tool.lower().removeprefix("mcp__").startswith("a2a")
        or any(words[0] in _FETCHERS for words in commands)
        or any(_SHOW_PEERS_TEXT.intersection(tiers.a2a_command(words)[:1]) for words in commands)
    )
    goes_deep = call.kind == Kind.SEARCH or any(words[0] in _SEARCHERS for words in commands)
    reaches = overlap if goes_deep else inside_any_case
    sensitive = call.kind != Kind.WRITE and any(
        reaches(path, policy.places.sensitive) for path in call.real.values()
    )
    return "A" * untrusted + "B" * (sensitive or call.tool in _HOSTS_MEMORY)


def verdicts(call: Call, profile: Profile, session: SessionState, legs: str) -> Iterator[Verdict]:
    if call.kind in (Kind.REPLY, Kind.CONNECT):
        if profile.supervised:
            yield ask("two.supervised", "The profile is supervised.")
        elif session.grants or "B" in legs:
            yield ask("two.supervised", "The session has been granted a path, so it is supervised.")
    elif "A" in legs and "B" in legs and not profile.is_sandboxed:
        cause = "The session has read both untrusted and sensitive text, and now"
        for url in _urls(call):
            if not network.is_listed(network.host_of(url) or "", profile, session):
                yield ask("two.legs", f"{cause} fetches from a host that is not listed.")
        own = [each.path for each in profile.listed if each.mode == "write"]
        own += [session.playground, Path("/dev"), Path("/proc")]
        for use in paths.uses(call):
            if use.writes and (path := call.real.get(use.given)) and not inside(path, own):
                yield ask("two.legs", f"{cause} writes outside its own folders.")


def _commands(call: Call) -> list[Words]:
    return shell.parse(call.command).commands if call.kind == Kind.SHELL else []


def _urls(call: Call) -> Iterator[str]:
    if call.url:
        yield call.url
    for words in _commands(call):
        if words[0] in _FETCHERS:
            yield from [each for each in words if "://" in each or each == COMPUTED] or [""]
