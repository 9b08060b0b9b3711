"""Runs a host in namespaces of its own, where it has no network but loopback and a made-up /etc."""

import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.programs.tools import program

MODEL_URL = "http://127.0.0.1:8700"  # in the host's own network
_CHECKOUT = Path(__file__).parents[3]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64"]
_FROM_ETC = ["alternatives", "group", "hosts", "ld.so.cache", "nsswitch.conf", "passwd"]
# This opens the model's port inside the namespace, and hands it out to the test to answer.
_LAUNCHER = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel:
    with socket.create_server(("127.0.0.1", {MODEL_URL.rpartition(":")[2]})) as port:
        socket.send_fds(channel, [b"."], [port.fileno()])
os.execv(sys.argv[2], sys.argv[2:])
"""


def run_isolated(command, *, home, write, read=(), mounts=None, site=None, cwd=None, **variables):
    """Returns the finished process. It finds `site` at MODEL_URL.

    It sees the system's programs, this checkout and the folders in `read` and `write`. `mounts`
    maps further paths inside to the folders that appear there, read-only.
    """
    shown = [*_SYSTEM, *(f"/etc/{name}" for name in _FROM_ETC), sys.base_prefix, sys.prefix]
    options = ["--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    options += ["--tmpfs", "/tmp", "--chdir", cwd or home]
    for path in [*shown, _CHECKOUT, *read]:
        options += ["--ro-bind-try", path, path]
    for path in [home, *write]:
        options += ["--bind", path, path]
    for inside, outside in (mounts or {}).items():
        options += ["--ro-bind", outside, inside]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, str(theirs.fileno())]
        with subprocess.Popen(
            [program("bwrap"), *options, *launcher, *command],
            env={"HOME": str(home), "PATH": "/usr/bin:/bin", **variables},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            theirs.close()
            received = socket.recv_fds(ours, 1, 1)[1]
            assert received, process.communicate()[1]
            with socket.socket(fileno=received[0]) as port:
                threading.Thread(target=_serve, args=[port, site], daemon=True).start()
                try:
                    printed = process.communicate(timeout=300)
                finally:
                    process.kill()
                    port.shutdown(socket.SHUT_RDWR)
    return subprocess.CompletedProcess(command, process.returncode, *printed)


def _serve(port, site):
    with suppress(OSError):  # the port is shut down once the host has ended
        while site:
            site.process_request(*port.accept())
