"""Guesses which path a failed run lacked, since the kernel does not say what it has refused."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.policy.places import Grant, inside, inside_any_case, is_grantable, real
from a2a_comms.guard.state.sessions import RUN

_MAX_CANDIDATES = 200
_REFUSED = re.compile(
    r"(?i)no such file|not found|not exist|cannot (?:open|access|find)|denied|read-only"
    r"|ENOENT|EACCES|EROFS"
)
_READ_ONLY = re.compile(r"(?i)read-only|EROFS")
# A path in an error stands between quotes or colons, and so may have spaces, or else is one word.
_PATHS = [re.compile(r"""(?<![\w/])/[^'"`\u2019:]+"""), re.compile(r"""/[^\s'"`\u2019:;,()]+""")]
_WORDS = re.compile(r"""[^\s'"<>=;|&(),]+""")


def advice_from_output(caller: Caller, printed: str) -> str | None:
    """Say how to allow a path that an error names, or return None if no error names one."""
    errors = [line[:1000] for line in reversed(printed.splitlines()) if _REFUSED.search(line)]
    found = (
        (path, bool(_READ_ONLY.search(line)))
        for line in errors
        for pattern in _PATHS
        for path in pattern.findall(line)
    )
    return _advice(caller, found)


def advice_from_arguments(caller: Caller, arguments: Iterable[str]) -> str | None:
    playground = caller.broker.sessions.playground(caller.session)
    words = [
        os.path.expanduser(word)  # noqa: PTH111 (it leaves an unknown user alone)
        for word in _WORDS.findall(" ".join(arguments))
        if word.startswith(("/", "..")) or not os.path.lexists(playground / word)
    ]
    return _advice(caller, ((word, False) for word in words))


def advice_for(caller: Caller, path: str, *, is_written: bool) -> str | None:
    return _advice(caller, iter([(path, is_written)]))


def _advice(caller: Caller, found: Iterator[tuple[str, bool]]) -> str | None:
    if not caller.profile.is_sandboxed:
        return None
    places, playground = (
        caller.broker.policy.places,
        caller.broker.sessions.playground(caller.session),
    )
    where = f"under [profiles.{caller.session.profile}] in {places.file}"
    shown = [each for each, mode in caller.reach.items() if mode != "none" and each != Path("/tmp")]  # noqa: S108
    shown += [Path("/dev"), Path("/proc")]
    for given, is_written in islice(found, _MAX_CANDIDATES):
        if "\0" in given:
            continue
        path = real(given)
        if is_written and (listed := inside(path, caller.profile.read)):
            return (
                f"{listed} is read-only in the sandbox. To change that, list it in `write` {where}."
            )
        if not os.path.lexists(path) or len(path.parts) < 2 or inside(path, shown):
            continue
        if inside_any_case(path, places.hidden):
            return f"{path} is protected, so no sandbox can see it."
        if is_grantable(Grant(path, "read"), places):
            # A conversation's playground is of no use here, since the next one gets another.
            add = f"Copy it to {playground}, or add" if caller.session.kind == RUN else "Add"
            return f"{path} is outside the sandbox. {add} it to `read` or `write` {where}."
    return None
