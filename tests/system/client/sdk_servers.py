"""A server built on the official SDK, which answers as each message tells it to."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.manual.pages import guide_blocks
from tests.support.peer import http, ok
from tests.support.programs.sdk_environments import python_with

PROGRAMS = Path(__file__).with_name("sdk_programs")


class Server:
    def __init__(self, origin, base=""):
        self._origin, self.url = origin, origin + base

    @property
    def streaming(self):
        """The same server, at the address whose card offers streams."""
        return Server(self._origin, "/streaming")

    def seen(self, contract):
        """The messages that it was sent for a contract, each with what became of it."""
        return ok(http.get(f"{self._origin}/seen/{contract}"))

    def calls(self, trace_id):
        """The methods that it was called with under a trace."""
        return ok(http.get(f"{self._origin}/calls/{trace_id}"))

    def release(self, contract):
        ok(http.post(f"{self._origin}/release/{contract}"))

    def script(self, contract, events):
        """Have it answer a contract's messages with these events, whose ids it fills in."""
        ok(http.post(f"{self._origin}/script/{contract}", json=events))


@contextmanager
def scripted_servers():
    with scripted_server("a2a-sdk-1") as current, scripted_server("a2a-sdk-03") as legacy:
        yield {"1.0": current, "0.3": legacy}


@contextmanager
def scripted_server(environment):
    with socket.create_server(("127.0.0.1", 0)) as door, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        tracing = guide_blocks("front.md", "python")[1]
        arguments = PROGRAMS / "server.py", door.fileno(), closed.getsockname()[1], tracing
        command = [*python_with(environment), *map(str, arguments)]
        with subprocess.Popen(command, pass_fds=[door.fileno()]) as process:
            try:
                yield Server(f"http://127.0.0.1:{door.getsockname()[1]}")
            finally:
                process.kill()
