"""Ports and processes of the test's own, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache

from tests.support.instance import eventually

# What a container's settings do: only its volumes can be written, and the user has no name and no
# powers.
_READ_ONLY = """
while [ "$1" != -- ]; do
    mount --bind "$1" "$1" && shift || exit
done
for place in / /tmp; do
    ! mountpoint -q $place || mount -o remount,bind,ro $place || exit
done
exec unshare --map-user=10001 --map-group=10001 setpriv --no-new-privs "$@"
"""
_CONFINED = ["unshare", "--map-root-user", "--mount", "sh", "-c", _READ_ONLY, "sh"]


def confinement(*volumes):
    """What to put before a command. Nothing, where the system has no such means."""
    return [*_CONFINED, *volumes, "--"] if _can_confine() else []


@cache
def _can_confine():
    with suppress(OSError):
        return subprocess.run([*_CONFINED, "--", "true"], capture_output=True).returncode == 0
    return False


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Processes(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.running = folder, {}

    def port(self):
        """On Linux it stays reserved, so no other test takes it while its server is down."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        return port

    def start(self, name, command, **options):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = self.running[name] = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self.callback(_end, process)

    def wait_for(self, name, condition):
        def has_happened():
            assert self.running[name].poll() is None, self.log(name)
            return condition()

        return eventually(has_happened)

    def stop(self, name):
        self.running[name].terminate()
        return self.running[name].wait()

    def kill(self, name):
        """As when its machine loses power."""
        os.killpg(self.running[name].pid, signal.SIGKILL)
        self.running[name].wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


def _end(process):
    if process.poll() is None:
        process.send_signal(signal.SIGINT)  # with which PostgreSQL and PgBouncer wait for nobody
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
