"""Reads the files and runs the commands that claims name, with only the claimant's rights."""

import hashlib
import os
import stat
import subprocess
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.tools.calls import Call, Kind
from a2a_comms.guard.checks.tools.decision import decide
from a2a_comms.guard.checks.tools.paths import resolve_paths
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.runs.run import Run
from a2a_comms.guard.sandbox.folders import open_without_links
from a2a_comms.guard.sandbox.supervisor import RunResult

_MAX_BYTES = 256 * 2**20


class Unverifiable(Exception):
    """A claim cannot be checked. The message says why."""


class File(NamedTuple):
    sha256: str
    lines: int


class Facts:
    """The facts as a claimant may see them, from its playground or, unsandboxed, from `folder`."""

    def __init__(self, caller: Caller, folder: str = "") -> None:
        # A new caller is made, since the run's own knows a /tmp and a home that were private to it.
        self.caller = caller.without_run()
        self.folder = "" if caller.profile.is_sandboxed else folder
        self.command = cache(self._command)
        self.file = cache(self._file)

    def exists(self, path: str) -> bool:
        with ExitStack() as opened:
            return self._open(path, opened) is not None

    def _file(self, path: str) -> File | None:
        with ExitStack() as opened:
            descriptor = self._open(path, opened)
            if descriptor is None or not stat.S_ISREG(os.fstat(descriptor).st_mode):
                return None
            digest, lines, size, last = hashlib.sha256(), 0, 0, b"\n"
            for block in iter(partial(os.read, descriptor, 2**20), b""):
                if (size := size + len(block)) > _MAX_BYTES:
                    raise Unverifiable("The file has more than 256 MiB.")
                digest.update(block)
                lines, last = lines + block.count(b"\n"), block[-1:]
            return File(digest.hexdigest(), lines + (last != b"\n"))

    def _open(self, given: str, opened: ExitStack) -> int | None:
        state = self.caller.state()
        if self.caller.profile.is_sandboxed:
            state = state._replace(home=state.playground / "~")
        call = resolve_paths(Call(Kind.READ, paths=(given,), cwd=self.folder), state)
        if not decide(call, self.caller.broker.policy, state).permits:
            # The rule is not named, since it would hint at where a link on the host leads.
            raise Unverifiable("The claimant may not read that path.")
        if self.caller.session.ended_at and not Path(self.folder or state.playground).exists():
            raise Unverifiable("The session's folder is gone.")
        # The checked path has no links, so refuse any link that has been put there since.
        try:
            return open_without_links(call.real[given], opened)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Unverifiable(f"The path cannot be read: {error.strerror}.") from None

    def _command(self, name: str) -> RunResult:
        caller, policy = self.caller, self.caller.broker.policy
        if not (words := policy.claims.commands.get(name)):
            raise Unverifiable("claims.commands has no command of that name.")
        if caller.session.ended_at:
            raise Unverifiable("The session has ended.")
        try:
            if caller.profile.is_sandboxed:
                result = Run(caller, words).execute(b"")
            else:
                done = subprocess.run(
                    words,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    cwd=self.folder or policy.places.folder,
                    timeout=caller.profile.resources.seconds,
                    check=False,
                )
                result = RunResult(done.returncode, None, done.stdout, done.stderr)
        except (GuardError, OSError, subprocess.TimeoutExpired) as error:
            raise Unverifiable(f"The command could not be run: {error}") from None
        if result.stopped:
            raise Unverifiable(f"The command was stopped: {result.stopped}.")
        return result
