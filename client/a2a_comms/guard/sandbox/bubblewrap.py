"""Builds the bubblewrap arguments for a plan."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from a2a_comms.guard.policy.places import SANDBOX, inside
from a2a_comms.guard.sandbox.plans import Plan

HOME, GIVEN, TMP = SANDBOX / "home", SANDBOX / "given", Path("/tmp")  # noqa: S108
SHARED_MEMORY = Path("/dev/shm")  # noqa: S108
LAUNCHER = SANDBOX / "launcher.py"
DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom")]

# --new-session is left out: `Sandbox` starts a new session, which gives it one group to kill.
_ISOLATION = """
--unshare-user --unshare-pid --unshare-ipc --unshare-net --unshare-uts --unshare-cgroup-try
--disable-userns --cap-drop ALL --die-with-parent --uid 1000 --gid 1000 --hostname sandbox
--proc /proc --dev /dev
""".split()  # noqa: SIM905
# Bubblewrap drops only the capabilities that its build knew of, so the launcher empties the
# bounding set itself. It needs this one to do so, and gives it up before the command starts.
_FOR_THE_LAUNCHER = ["--cap-add", "CAP_SETPCAP"]
ETC_FILES = {
    "passwd": f"agent:x:1000:1000:agent:{HOME}:/bin/sh\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}


def program() -> str | None:
    return shutil.which("bwrap")


def test_arguments() -> list[str]:
    """Return arguments that fail only if bubblewrap cannot isolate anything on this machine."""
    return ["--ro-bind", "/", "/", *_ISOLATION, "true"]


def arguments(plan: Plan, scratch: Path, launcher: Path) -> list[str]:
    size = plan.profile.resources.tmp_mb * 2**20
    words: list[object] = [*_ISOLATION, *_FOR_THE_LAUNCHER, *_own_devices(scratch)]
    for folder in (TMP, SHARED_MEMORY, *([] if plan.kept_home else [HOME])):
        words += ["--size", size, "--tmpfs", folder]
    if plan.kept_home:
        words += ["--bind", plan.kept_home, HOME]
    if folders := plan.folders:
        words += ["--ro-bind", folders.incoming, SANDBOX / folders.incoming.name]
        words += ["--bind", folders.outgoing, SANDBOX / folders.outgoing.name]
    closed = mount_parents_in_tmp(plan)
    for folder in closed:
        words += ["--tmpfs", folder]
    for path in sorted([*plan.read, *plan.write], key=lambda each: each.parts):
        words += ["--bind" if path in plan.write else "--ro-bind", path, path]
    for link, target in plan.links.items():
        words += ["--symlink", target, link]
    for name, text in ETC_FILES.items():
        (scratch / name).write_text(text)
        words += ["--ro-bind", scratch / name, f"/etc/{name}"]
    words += ["--ro-bind", scratch / "given", GIVEN, "--ro-bind", launcher, LAUNCHER]
    for place in (*closed, "/proc", "/dev", "/"):
        words += ["--remount-ro", place]
    return [str(each) for each in words]


def mount_parents_in_tmp(plan: Plan) -> list[Path]:
    """Return the folders in /tmp that only lead to a mount. They are read-only, so writes fail."""
    mounts = [*plan.read, *plan.write]
    below = [each for each in mounts if inside(each, [TMP]) and len(each.parts) > 3]
    return sorted({Path(*each.parts[:3]) for each in below} - set(mounts))


def _own_devices(scratch: Path) -> list[object]:
    """Give root copies of the device files, since it owns the real ones and could chmod them."""
    words: list[object] = []
    if os.geteuid() == 0 and not os.statvfs(scratch).f_flag & os.ST_NODEV:
        with suppress(OSError):
            for device in (*DEVICES, Path("/dev/tty")):
                os.mknod(scratch / device.name, stat.S_IFCHR | 0o600, device.stat().st_rdev)
                words += ["--dev-bind", scratch / device.name, device]
    return words
