"""One sandbox, from its start until every process in it has ended."""

import marshal
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from a2a_comms.guard.errors import NoSandbox
from a2a_comms.guard.policy.places import SANDBOX, real
from a2a_comms.guard.sandbox import bubblewrap, cgroups, modes, seccomp
from a2a_comms.guard.sandbox.limits import ResourceMonitor, pin
from a2a_comms.guard.sandbox.modes import Mode
from a2a_comms.guard.sandbox.plans import Plan

_LAUNCHER = Path(__file__).with_name("launcher.py")
_START_SECONDS = 60


class Sandbox:
    """A new sandbox holds a waiting launcher, which `start_command` replaces with the command."""

    def __init__(self, plan: Plan, scratch: Path, ports: int, cleanup: ExitStack) -> None:
        """`scratch` is an empty private folder. `cleanup` ends the sandbox."""
        self.plan, self._scratch, self._cleanup = plan, scratch, cleanup
        self.listeners: list[socket.socket] = []
        self._cgroup = cgroups.delegated()
        (scratch / "given").mkdir()
        self.mode = modes.first_choice(plan.profile)
        error = self._start(ports)
        if error and self.mode == Mode.BUBBLEWRAP and (problem := modes.bubblewrap_problem()):
            self.mode = modes.fallback(plan.profile, problem)
            error = self._start(ports)
        if error:
            raise NoSandbox(f"The sandbox did not start, so nothing was run. {error}")
        if self.mode == Mode.BUBBLEWRAP:
            self.home, self.tmp, self._given = bubblewrap.HOME, bubblewrap.TMP, bubblewrap.GIVEN
            self._private = [self.home, self.tmp, bubblewrap.SHARED_MEMORY]
        else:
            self.home, self.tmp = plan.kept_home or scratch / "home", scratch / "tmp"
            self._given, self._private = scratch / "given", [self.home, self.tmp]
            for folder in self._private:
                folder.mkdir(exist_ok=True)
        self._read, self._write = [*plan.read, self._given], [*plan.write, *self._private]
        if folders := plan.folders:
            if self.mode == Mode.BUBBLEWRAP:
                folders.shown_in = SANDBOX
            self._read.append(folders.as_shown(folders.incoming))
            self._write.append(folders.as_shown(folders.outgoing))

    def give(self, name: str, text: str) -> str:
        """Add a read-only file, and return its path inside."""
        (self._scratch / "given" / name).write_text(text, "utf-8")
        return str(self._given / name)

    def reach(self) -> dict[Path, str]:
        """Return "read", "write" or "none" for each folder, by its path inside the sandbox."""
        closed, made_up = [], []
        if self.mode == Mode.BUBBLEWRAP:
            closed = bubblewrap.mount_parents_in_tmp(self.plan)
            made_up = [SANDBOX, *(Path("/etc", name) for name in bubblewrap.ETC_FILES)]
        return (
            dict.fromkeys(closed, "none")
            | dict.fromkeys([*self._read, *self.plan.links, *made_up], "read")
            | dict.fromkeys(self._write, "write")
        )

    def start_command(
        self, command: Sequence[str], environment: Mapping[str, str], stdio: Sequence[int]
    ) -> None:
        resources = self.plan.profile.resources
        largest_mb = max(resources.playground_mb, resources.tmp_mb)
        if self.plan.folders:  # with room to spare, so that a full out/ is reported as that
            largest_mb = max(largest_mb, resources.files_mb + 1)
        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_FSIZE: largest_mb * 2**20,
        }
        if self.mode == Mode.BUBBLEWRAP:  # elsewhere the limit counts all the user's processes
            limits[resource.RLIMIT_NPROC] = resources.processes + 2
        if self._cgroup:
            group = self._cgroup / f"run-{self._scratch.name}"
            self._cleanup.callback(cgroups.release, group)
            self._cleanup.callback(self.kill)
            cgroups.confine(group, self._launcher_pid, resources)
        is_pinned = not self._cgroup and pin(self._launcher_pid, resources.cpus)
        has_namespaces = self.mode == Mode.BUBBLEWRAP
        settings = marshal.dumps(
            {
                "command": list(command),
                "environment": dict(environment),
                "folder": str(self.plan.playground),
                "limits": limits,
                "reaper": not has_namespaces,
                "locked": self.mode != Mode.OFF,
                "seccomp": seccomp.program(has_namespaces=has_namespaces, is_pinned=is_pinned),
            }
        )
        socket.send_fds(self._channel, [len(settings).to_bytes(4)], [*stdio, *self._rulesets()])
        self._channel.sendall(settings)

    def monitor(self) -> ResourceMonitor:
        resources, kept = self.plan.profile.resources, self.plan.persistent
        outgoing = [self.plan.folders.outgoing] if self.plan.folders else []
        if self.mode == Mode.BUBBLEWRAP:
            return ResourceMonitor(resources, self._root / "proc", None, kept, [], outgoing)
        temporary = [each for each in self._private if each != self.plan.kept_home]
        return ResourceMonitor(
            resources, Path("/proc"), self.process.pid, kept, temporary, outgoing
        )

    def kill(self) -> int:
        """End every process in the sandbox, and return the command's exit code as a shell would."""
        # Until the leader is reaped, its id cannot pass to another group.
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        code = self.process.wait()
        return code if code >= 0 else 128 - code

    def _start(self, ports: int) -> str | None:
        """Start the launcher. Return what went wrong, or None if it is ready."""
        self._channel, theirs = socket.socketpair()
        self._cleanup.enter_context(self._channel)
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self._channel.settimeout(_START_SECONDS)
        python = [str(real(sys.executable)), "-I", "-S", "-B"]
        command = [*python, str(_LAUNCHER)]
        if self.mode == Mode.BUBBLEWRAP:
            arguments = bubblewrap.arguments(self.plan, self._scratch, _LAUNCHER)
            command = [str(bubblewrap.program()), *arguments, *python, str(bubblewrap.LAUNCHER)]
        with theirs:
            self.process = self._cleanup.enter_context(
                subprocess.Popen(
                    [*command, str(theirs.fileno()), str(ports * (self.mode != Mode.LANDLOCK))],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    env={},
                    cwd="/",
                    start_new_session=True,
                )
            )
        self._cleanup.callback(self.kill)
        if self.mode != Mode.OFF:
            modes.landlock_abi()  # import the Landlock library while the launcher starts
        if self._receive_descriptors():
            return None
        self.kill()
        return self.process.communicate()[1].decode(errors="replace").strip() or "It said nothing."

    def _receive_descriptors(self) -> bool:
        try:
            _, extras, _, _ = self._channel.recvmsg(1, 4096, socket.MSG_CMSG_CLOEXEC)
        except OSError:
            return False
        offer = {kind: data for _, kind, data in extras}
        if socket.SCM_RIGHTS not in offer:
            return False
        root, *ports = memoryview(offer[socket.SCM_RIGHTS]).cast("i")
        self._cleanup.callback(os.close, root)
        self._root = Path(f"/proc/self/fd/{root}")
        self._launcher_pid: int = struct.unpack("iII", offer[socket.SCM_CREDENTIALS])[0]
        self.listeners = [self._cleanup.enter_context(socket.socket(fileno=p)) for p in ports]
        return True

    def _rulesets(self) -> list[int]:
        if self.mode == Mode.OFF or not modes.landlock_abi():
            return []
        from a2a_comms.guard.sandbox import landlock

        alone = self.mode == Mode.LANDLOCK
        read = [*self._read, *([] if alone else map(Path, ["/etc", "/proc"]))]
        write = [*self._write, *(bubblewrap.DEVICES if alone else [Path("/dev")])]
        rules = landlock.ruleset(self._root, read, write, alone=alone)
        return [self._cleanup.enter_context(rules).fileno()]
