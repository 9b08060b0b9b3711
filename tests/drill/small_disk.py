"""A file system of the drill's own, so that filling it harms nothing else."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from threading import Event, Thread

import psutil

_NAME = "a2a-drill"
_MOUNT = f'mount -t tmpfs -o "size=$1m,mode=700" {_NAME} "$2" && shift 2 && exec "$@"'


def wrapper(folder, megabytes):
    """What to put before a command so that it, and nothing else, sees a tmpfs on the folder."""
    mounting = ["sh", "-c", _MOUNT, "sh", str(megabytes), str(folder)]
    if os.geteuid() == 0:
        return ["unshare", "--mount", *mounting]
    # Root in a user namespace for the mount, and then oneself again, as PostgreSQL requires.
    oneself = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    return ["unshare", "--map-root-user", "--mount", *mounting, *oneself]


def obstacle(folder):
    """Why this machine cannot give the drill a file system, or None if it can."""
    if not shutil.which("unshare"):
        return "it needs Linux's unshare"
    tried = subprocess.run([*wrapper(folder, 1), "true"], capture_output=True, text=True)
    return " ".join(tried.stderr.split()) or "unshare failed" if tried.returncode else None


@contextmanager
def full(folder):
    """Take all free space, and whatever comes free, until the block ends."""
    mounts = {(each.device, each.mountpoint) for each in psutil.disk_partitions(all=True)}
    if (_NAME, str(folder)) not in mounts:
        raise RuntimeError(f"{folder} is not the drill's own file system, so it is not filled.")
    ballast, ended = folder / "ballast", Event()

    def fill():
        while free := shutil.disk_usage(folder).free:
            with suppress(OSError):  # somebody else got there first
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, -(-free // 2))

    def keep_full():
        while not ended.wait(0.02):
            fill()

    with ballast.open("xb") as file:
        keeping = Thread(target=keep_full)
        keeping.start()
        try:
            fill()
            yield
        finally:
            ended.set()
            keeping.join()
            ballast.unlink()
