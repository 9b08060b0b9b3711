"""A server built on the official SDK, which answers as each message tells it to."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.peer import http, ok
from tests.support.programs.sdk_environments import python_with

PROGRAMS = Path(__file__).with_name("sdk_programs")


class Server:
    def __init__(self, url):
        self.url = url

    def seen(self, contract):
        """The messages that it was sent for a contract, each with what became of it."""
        return [each for each in ok(http.get(f"{self.url}/seen")) if each["contract"] == contract]

    def release(self, contract):
        ok(http.post(f"{self.url}/release/{contract}"))


@contextmanager
def scripted_server(environment):
    with socket.create_server(("127.0.0.1", 0)) as door, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        arguments = PROGRAMS / "server.py", door.fileno(), closed.getsockname()[1]
        command = [*python_with(environment), *map(str, arguments)]
        with subprocess.Popen(command, pass_fds=[door.fileno()]) as process:
            try:
                yield Server(f"http://127.0.0.1:{door.getsockname()[1]}")
            finally:
                process.kill()
