"""The types that `decide` takes and returns: a call, the session's state and a verdict."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from a2a_comms.guard.policy.places import Grant

if TYPE_CHECKING:
    from a2a_comms.guard.checks.wall import Wall


class Kind(StrEnum):
    """What a call does, whatever its host calls the tool."""

    READ = "read"
    SEARCH = "search"
    WRITE = "write"
    SHELL = "shell"
    FETCH = "fetch"
    WEB_SEARCH = "web_search"
    #: The call touches nothing outside the host, as with a to-do list.
    INERT = "inert"
    MEDIA = "media"
    MEMORY = "memory"
    #: The call starts or instructs another agent under the same hooks.
    SUBAGENT = "subagent"
    #: The call loads a skill, which can bring files, permissions and hooks of its own.
    SKILL = "skill"
    #: The call sends something to other people or machines.
    POST = "post"
    #: The call works through a browser, another device or a service.
    CONTROL = "control"
    #: The call changes the host's gateway, plugins or schedule.
    CONFIGURE = "configure"
    #: The call runs code in a language that the guard does not parse.
    CODE = "code"
    UNKNOWN = "unknown"
    # These two are not tools, but things that the broker does for a session.
    REPLY = "reply"
    CONNECT = "connect"


class Call(NamedTuple):
    kind: Kind
    tool: str = ""
    paths: tuple[str, ...] = ()
    #: The globs of a search, relative to its folder.
    patterns: tuple[str, ...] = ()
    command: str = ""
    url: str = ""
    #: All of the tool's arguments, for the wall.
    input: Any = None
    cwd: str = ""
    #: The real path for each given one, filled in by `resolve_paths`.
    real: Mapping[str, Path] = {}
    #: Each given path as a running sandbox finds it, without the links that only the host has.
    in_sandbox: Mapping[str, Path] = {}
    #: The real paths that are folders.
    folders: frozenset[Path] = frozenset()
    #: The IP addresses of the URL's host, once it has been looked up.
    addresses: tuple[str, ...] = ()


class SessionState(NamedTuple):
    """All that `decide` knows of a session."""

    profile: str
    playground: Path
    #: The folder that `~` stands for in this session.
    home: Path
    #: "read", "write" or "none" for each folder beyond the profile's. The innermost folder decides.
    reach: Mapping[Path, str] = {}
    grants: tuple[Grant, ...] = ()
    #: Which legs of the Rule of Two the session has, as letters from "ABC".
    legs: str = ""
    escalated: bool = False
    dev: bool = False
    #: Without a wall, secrets are recognised only by their format.
    wall: "Wall | None" = None


class Outcome(StrEnum):
    """The outcomes of a verdict, in order from the mildest to the strictest."""

    ALLOW = "allow"
    NOTIFY = "notify"
    ASK = "ask"
    DENY = "deny"


class Verdict(NamedTuple):
    outcome: Outcome
    rule: str
    reason: str
    #: The path that the owner's approval would grant.
    grant: Grant | None = None
    #: The legs that the session gains if the call goes ahead.
    legs: str = ""
    #: The stored request, once the broker has made one.
    request: str | None = None

    def __str__(self) -> str:
        return f"{self.rule}: {self.reason}"

    @property
    def permits(self) -> bool:
        return self.outcome in (Outcome.ALLOW, Outcome.NOTIFY)


def ask(rule: str, reason: str) -> Verdict:
    return Verdict(Outcome.ASK, rule, reason)


def deny(rule: str, reason: str) -> Verdict:
    return Verdict(Outcome.DENY, rule, reason)


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the strictest verdict, or the first of several that are equally strict."""
    order = list(Outcome)
    return max(verdicts, key=lambda each: order.index(each.outcome))
