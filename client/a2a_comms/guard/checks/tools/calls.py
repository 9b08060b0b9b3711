"""What `decide` is given, and what it answers."""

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
    #: Touches nothing outside the host, like a to-do list.
    INERT = "inert"
    MEDIA = "media"
    MEMORY = "memory"
    SUBAGENT = "subagent"
    #: Changes the host's gateway, plugins or schedule.
    CONFIGURE = "configure"
    #: Code in a language that is not parsed here.
    CODE = "code"
    UNKNOWN = "unknown"
    # The rest are no tools: the broker does them for a session.
    REPLY = "reply"
    CONNECT = "connect"


class Call(NamedTuple):
    kind: Kind
    tool: str = ""
    paths: tuple[str, ...] = ()
    #: A search's globs, which start at its folder.
    patterns: tuple[str, ...] = ()
    command: str = ""
    url: str = ""
    #: All of the tool's arguments, for the wall.
    input: Any = None
    cwd: str = ""
    #: Where each path leads, as `resolving.resolved` found it.
    real: Mapping[str, Path] = {}
    #: Those of them that are folders.
    folders: frozenset[Path] = frozenset()
    #: What the host resolved to, once it has been looked up.
    addresses: tuple[str, ...] = ()


class Standing(NamedTuple):
    """All that `decide` knows of a session."""

    profile: str
    playground: Path
    #: What `~` means to it.
    home: Path
    #: "read", "write" or "none" for each folder beyond the profile's. The innermost counts.
    reach: Mapping[Path, str] = {}
    grants: tuple[Grant, ...] = ()
    #: Of "A", "B" and "C" in the Rule of Two.
    legs: str = ""
    escalated: bool = False
    dev: bool = False
    #: Without one, only the secrets' formats are known.
    wall: "Wall | None" = None


class Outcome(StrEnum):
    """From the mildest to the strictest."""

    ALLOW = "allow"
    NOTIFY = "notify"
    ASK = "ask"
    DENY = "deny"


class Verdict(NamedTuple):
    outcome: Outcome
    rule: str
    reason: str
    #: What a person's yes would open.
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
    """Among equals, the first."""
    order = list(Outcome)
    return max(verdicts, key=lambda each: order.index(each.outcome))
