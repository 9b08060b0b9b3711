"""Resolves a call's paths on disk, so that `decide` needs no access to files."""

import os
from contextlib import suppress

from a2a_comms.guard.checks.tools import paths
from a2a_comms.guard.checks.tools.calls import Call, SessionState
from a2a_comms.guard.policy.places import real


def resolve_paths(call: Call, session: SessionState) -> Call:
    """Return `call` with its real paths filled in. A path that cannot be resolved is left out."""
    start = session.playground / _from_home(call.cwd, session)
    found = {}
    for given in {each.given for each in paths.uses(call)}:
        path = _from_home(given, session)
        with suppress(OSError, ValueError, RecursionError):
            if len(path) <= paths.MAX_LENGTH:
                found[given] = real(start / os.path.expanduser(path))  # noqa: PTH111
    folders = frozenset(filter(os.path.isdir, found.values()))
    return call._replace(real=found, folders=folders)


def _from_home(path: str, session: SessionState) -> str:
    return f"{session.home}{path[1:]}" if path.partition("/")[0] == "~" else path
