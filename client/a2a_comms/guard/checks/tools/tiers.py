"""Decides which tools a profile has, and which tier each call gets."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise

from a2a_comms.guard.checks.tools import shell
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome, Verdict, ask, deny, strictest
from a2a_comms.guard.checks.tools.external import external_command, external_tool
from a2a_comms.guard.checks.tools.wrappers import COMPUTED, Words
from a2a_comms.guard.policy.model import Profile

_READ_ONLY = {Kind.READ, Kind.SEARCH, Kind.FETCH, Kind.WEB_SEARCH, Kind.INERT}
_WRITE_LOCAL = _READ_ONLY | {Kind.WRITE, Kind.SHELL, Kind.CODE, Kind.SKILL}
_TOOLS = {
    "read_only": _READ_ONLY,
    "write_local": _WRITE_LOCAL,
    "contained": _WRITE_LOCAL | {Kind.MEDIA, Kind.MEMORY},
    "full": set(Kind),
}
_ALLOWED = Verdict(Outcome.ALLOW, "tier.allow", "It changes nothing.")
_NOTIFIED = Verdict(Outcome.NOTIFY, "tier.notify", "It is allowed, and the owner is told.")
_DEFAULTS = dict.fromkeys([*_READ_ONLY, Kind.CONNECT], _ALLOWED) | {
    Kind.CONFIGURE: ask("tier.configure", "It changes the host's gateway, plugins or schedule."),
    Kind.CONTROL: ask("tier.control", "It operates a browser, a device or a service."),
    Kind.UNKNOWN: ask("tier.unknown", "The guard does not know what this tool does."),
}
_DESTRUCTIVE = {"rm", "dd", "mkfs", "reboot", "shutdown", "poweroff", "sudo", "doas", "shred"}
_OWNER_ONLY = {"approve", "answer", "deny", "accept", "revoke", "init", "prune"}
_OWNER_ONLY |= {"pause", "resume", "telegram", "drafts"}


def verdicts(call: Call, profile: Profile) -> Iterator[Verdict]:
    if call.kind not in _TOOLS[profile.tools] | {Kind.REPLY, Kind.CONNECT}:
        yield deny("tool.unlisted", f"'{profile.tools}' tools exclude {call.tool or call.kind}.")
    if action := outside_action(call):
        yield _external(action, profile)
    if call.kind == Kind.SHELL:
        yield from _script_verdicts(shell.parse(call.command), call.tool, profile)
    elif call.kind == Kind.CODE:
        yield _policy_tier(call.tool, (), profile) or _unreadable("it is not shell code", profile)
    else:
        yield _policy_tier(call.tool, (), profile) or _DEFAULTS.get(call.kind, _NOTIFIED)


def outside_action(call: Call) -> str | None:
    """Return what a tool does to the outside world, by its kind or else by its name, or None."""
    if call.kind == Kind.POST:
        return "sends something out of this session"
    return None if call.kind in (Kind.REPLY, Kind.SUBAGENT) else external_tool(call.tool)


def guard_command(words: Words) -> Words:
    """Return the words after `a2a guard`, without options, however `a2a` is started."""
    rest = a2a_command(words)
    return rest[1:] if rest[:1] == ("guard",) else ()


def a2a_command(words: Words) -> Words:
    if words[0] in ("echo", "printf", "grep", "rg"):
        return ()
    names = [each.rpartition("/")[2].lower() for each in words]
    start = next((at for at, name in enumerate(names) if name in ("a2a", "a2a_comms")), len(words))
    return tuple(
        word
        for before, word in pairwise(words[start:])
        if not word.startswith("-") and before not in ("--profile", "--policy")
    )


def _script_verdicts(script: shell.Script, tool: str, profile: Profile) -> Iterator[Verdict]:
    for words in script.commands:
        own = guard_command(words)
        # Look inside `a2a guard run` too, since some profiles run its command without a sandbox.
        if _is_owner_only(guard_command(own) if own[:1] == ("run",) else own):
            yield deny("guard.self", "Only a person may answer or change the guard.")
        if "--allow-secret" in words and a2a_command(words):
            yield deny("guard.self", "Only a person may send a secret.")
        if profile.is_sandboxed and words[0] == "git" and any(map(_is_ssh_remote, words)):
            yield deny("net.port", "SSH does not lead out of the sandbox. Use an https:// remote.")
        if action := "posts on Moltbook" if own[:1] == ("post",) else external_command(words):
            yield _external(action, profile)
        if chosen := _policy_tier(tool, words, profile):
            yield chosen
        elif _is_destructive(words):
            yield _risky("shell.destructive", f"{words[0]} can destroy work.", profile)
        else:
            yield _NOTIFIED
    for why in script.unreadable:
        yield _unreadable(why, profile)
    if not script.commands:
        yield _policy_tier(tool, (), profile) or _NOTIFIED


def _policy_tier(tool: str, words: Words, profile: Profile) -> Verdict | None:
    """Return the tier that the policy sets for this tool or command, or None."""
    found = [
        Verdict(outcome, f"tier.{outcome}", f"'{entry}' is in tiers.{outcome}.")
        for outcome, entries in zip(Outcome, profile.tiers, strict=True)
        for entry in entries
        if fnmatchcase(tool.lower(), entry.lower()) or _starts_with(words, entry.split())
    ]
    return strictest(found) if found else None


def _starts_with(words: Words, prefix: list[str]) -> bool:
    return len(words) >= len(prefix) and all(map(fnmatchcase, words, prefix))


def _is_owner_only(words: Words) -> bool:
    if words[:1] == ("memory",):
        return bool({*words[1:2]} & {"list", "promote", "quarantine", "forget", COMPUTED})
    return bool(words) and words[0] in (*_OWNER_ONLY, COMPUTED)


def _is_ssh_remote(word: str) -> bool:
    return bool(re.match(r"(git\+)?ssh://|[\w.-]+@[\w.-]+:", word))


def _is_destructive(words: Words) -> bool:
    program, rest = words[0].partition(".")[0], {each.upper() for each in words[1:]}
    if program == "find":
        return "-DELETE" in rest
    if program in ("kill", "pkill", "killall"):
        by_name = {"9", "KILL", "SIGKILL"} if rest & {"-S", "-N", "--SIGNAL"} else set()
        return bool(rest & {"-9", "-KILL", "-SIGKILL", *by_name})
    if program == "git":
        verb = _git_verb(words)
        return verb in ("clean", COMPUTED) or (verb == "reset" and "--HARD" in rest)
    return program in _DESTRUCTIVE


def _git_verb(words: Words) -> str | None:
    valued = ("-C", "-c", "--git-dir", "--work-tree")
    pairs = pairwise(words)
    return next((word for before, word in pairs if word[:1] != "-" and before not in valued), None)


def _unreadable(why: str, profile: Profile) -> Verdict:
    return _risky("shell.unreadable", f"What it runs cannot be told: {why}.", profile)


def _risky(rule: str, reason: str, profile: Profile) -> Verdict:
    return Verdict(Outcome.NOTIFY if profile.is_sandboxed else Outcome.ASK, rule, reason)


def _external(action: str, profile: Profile) -> Verdict:
    return (deny if profile.is_sandboxed else ask)("wall.external", f"It {action}.")
