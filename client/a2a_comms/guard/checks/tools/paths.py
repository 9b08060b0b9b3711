"""Decides which files a call may touch. Only `resolve_paths` reads the disk."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from a2a_comms.guard.checks.tools import shell
from a2a_comms.guard.checks.tools.calls import Call, Kind, SessionState, Verdict, ask, deny
from a2a_comms.guard.policy.model import Policy, Profile
from a2a_comms.guard.policy.places import (
    HOOK_SETTINGS,
    SANDBOX,
    Grant,
    fold,
    inside,
    inside_any_case,
    is_grantable,
    real,
)

MAX_LENGTH = 4096
_SECRET_NAMES = ".env .env.* id_rsa* id_ed25519* *.pem *.key credentials* secrets*".split()  # noqa: SIM905
_MAX_ALTERNATIVES = 64
_MAX_LINKS = 40
_PASSWD = Path("/etc/passwd")
# A sandbox has folders of its own at these paths, which hold nothing of the host's.
_NOT_THE_HOSTS = (Path("/tmp"), Path("/dev/shm"))  # noqa: S108


class Use(NamedTuple):
    given: str
    writes: bool = False
    #: True if the call reaches everything below the path.
    searches: bool = False


def uses(call: Call) -> list[Use]:
    if call.kind == Kind.SHELL:
        return [Use(*each) for each in dict.fromkeys(shell.parse(call.command).paths)]
    if call.kind != Kind.SEARCH:
        return [Use(each, call.kind == Kind.WRITE) for each in call.paths]
    globs = [each for pattern in call.patterns for each in _alternatives(pattern)]
    starts = [_start(folder, glob) for folder in call.paths or (".",) for glob in ["", *globs]]
    return [Use(each, searches=True) for each in dict.fromkeys(starts)]


def resolve_paths(call: Call, session: SessionState) -> Call:
    """Return `call` with its real paths filled in. A path that cannot be resolved is left out."""
    start = session.playground / _from_home(call.cwd, session)
    found, in_sandbox = {}, {}
    for given in {each.given for each in uses(call)}:
        path = _from_home(given, session)
        with suppress(OSError, ValueError, RecursionError):
            if len(path) <= MAX_LENGTH:
                found[given] = real(start / os.path.expanduser(path))  # noqa: PTH111
                if session.reach:
                    in_sandbox[given] = _follow_visible_links(start / path, session)
    folders = frozenset(filter(os.path.isdir, found.values()))
    return call._replace(real=found, in_sandbox=in_sandbox, folders=folders)


def _follow_visible_links(path: Path, session: SessionState) -> Path:
    """Resolve `path` without looking at the disk outside the folders that the run can read."""
    here, ahead, followed = Path("/"), list(reversed(path.parts)), 0
    while ahead:
        step = here.parent if (name := ahead.pop()) == ".." else here / name
        folder = _innermost(step, session.reach)
        is_visible = folder and session.reach[folder] != "none" and folder not in _NOT_THE_HOSTS
        if is_visible and followed < _MAX_LINKS and os.path.islink(step):  # noqa: PTH114 (never raises)
            ahead += reversed(step.readlink().parts)
            followed += 1
        else:
            here = step
    return here


def _innermost(path: Path, folders: Iterable[Path]) -> Path | None:
    return inside(path, sorted(folders, key=lambda each: -len(each.parts)))


def _from_home(path: str, session: SessionState) -> str:
    return f"{session.home}{path[1:]}" if path.partition("/")[0] == "~" else path


def verdicts(
    call: Call, policy: Policy, profile: Profile, session: SessionState
) -> Iterator[Verdict]:
    if call.kind in (Kind.READ, Kind.WRITE) and not call.paths:
        yield deny("call.malformed", "The call names no path.")
    # A verdict that depended on the rest of the host's disk would let a sandbox explore it.
    resolved = call.in_sandbox if profile.is_sandboxed and session.reach else call.real
    for use in uses(call):
        path = resolved.get(use.given)
        if call.kind == Kind.SHELL:
            # A shell word may not be a path at all, so only protected paths are refused.
            if path and _is_protected(use, path, policy, profile, session):
                yield _protected(use)
        elif profile.is_sandboxed and ".." in use.given.split("/"):
            yield deny("path.traversal", "A path cannot have '..' in it here.")
        elif path is None:
            yield deny("call.malformed", "A path is too long, or is not a path.")
        elif _is_protected(use, path, policy, profile, session):
            yield _protected(use)
        else:
            if not _is_open(use, path, profile, session):
                yield _unlisted(use, path, call, policy)
            if use.writes and any(map(_is_secret_name, (path, Path(use.given)))):
                refuse = deny if profile.is_sandboxed else ask
                yield refuse("path.secret_name", f"{use.given} is named like a file of secrets.")


def _alternatives(pattern: str) -> list[str]:
    """Expand braces, so that `{a,b}/c` gives `a/c` and `b/c`."""
    done, waiting = [], [pattern[:MAX_LENGTH]]
    for _ in range(_MAX_ALTERNATIVES):
        glob = waiting.pop()
        if braces := re.search(r"\{([^{}]*)\}", glob):
            start, end = glob[: braces.start()], glob[braces.end() :]
            waiting += [start + each + end for each in braces[1].split(",")]
        else:
            done.append(glob)
        if not waiting:
            return done
    return ["/"]  # there are too many to expand, so assume that the glob reaches everything


def _start(folder: str, glob: str) -> str:
    """Return the folder below which all of a glob's matches lie."""
    parts = glob.split("/")
    fixed = list(takewhile(lambda part: not re.search(r"[*?\[]", part), parts))
    start = "/".join([*fixed, *(part for part in parts[len(fixed) :] if part == "..")])
    if glob.startswith(("/", "~")):
        return start or "/"
    return f"{folder}/{start}" if start else folder


def _is_protected(
    use: Use, path: Path, policy: Policy, profile: Profile, session: SessionState
) -> bool:
    places = policy.places
    # The name as given counts too, since a project's `.claude` may be a link.
    if use.writes and any(map(_is_hook_settings, (path, Path(use.given)))):
        return True
    if inside(path, [session.playground, *([session.home] if profile.is_sandboxed else [])]):
        return False
    # In its own namespace, a run finds here only its playground and a made-up user.
    is_made_up = SANDBOX in session.reach and path in (session.playground.parent, _PASSWD)
    if is_made_up and not use.writes:
        return False
    closed = places.hidden if profile.is_sandboxed else places.secret
    if path.parts[1:2] == ("proc",):
        if path.name == "environ" or use.searches:
            return True
        if path.parts[3:4] == ("fd",):  # /dev/stdout is a link into this folder
            return False
    return bool(
        inside_any_case(path, closed)
        or (use.searches and any(inside_any_case(each, [path]) for each in closed))
        or (use.writes and inside_any_case(path, places.unwritable))
    )


def _is_hook_settings(path: Path) -> bool:
    return fold("/".join(path.parts[-2:])) in HOOK_SETTINGS


def _protected(use: Use) -> Verdict:
    how = "holds or is a protected path" if use.searches else "is protected"
    return deny("path.protected", f"{use.given} {how}, and cannot be granted.")


def _is_open(use: Use, path: Path, profile: Profile, session: SessionState) -> bool:
    if not (use.writes or profile.is_sandboxed):
        return True
    reach = {**session.reach, session.playground: "write"}
    innermost = _innermost(path, reach)
    modes = [reach[innermost]] if innermost else []
    modes += [each.mode for each in (*profile.listed, *session.grants) if inside(path, [each.path])]
    return "write" in modes or ("read" in modes and not use.writes)


def _unlisted(use: Use, path: Path, call: Call, policy: Policy) -> Verdict:
    if use.writes and inside(path, [SANDBOX]):
        advice = "Work on a copy in your working folder, and leave what is to be sent in A2A_OUT."
        return deny("path.read_only", f"{use.given} is read-only. {advice}")
    mode = "write" if use.writes else "read"

    def first_grantable(*candidates: Path) -> Grant | None:
        grants = (Grant(each, mode) for each in candidates)
        return next((each for each in grants if is_grantable(each, policy.places)), None)

    if not first_grantable(path.parent, path):
        return _protected(use._replace(searches=True))
    # For a link of the host to a protected path, the request looks the same but grants nothing.
    target = call.real[use.given]
    grant = first_grantable(*([] if target in call.folders else [target.parent]), target)
    reason = f"{use.given} is outside the paths that this session may {mode}."
    return ask("path.unlisted", reason)._replace(grant=grant)


def _is_secret_name(path: Path) -> bool:
    return any(fnmatchcase(fold(path.name), each) for each in _SECRET_NAMES)
